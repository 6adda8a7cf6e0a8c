"""Reads wheels on a package index. Of several hundred megabytes, only the Python files are downloaded."""

import io
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any
from urllib.parse import urljoin

import requests
from mousebender import simple
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from requests.adapters import HTTPAdapter, Retry

from main2main.errors import BadInput
from main2main.upstream.sources import index_url, without_password

SOURCE_LIMIT = 256 * 1024 * 1024
_TIMEOUT = 120
_READ_AHEAD = 512 * 1024


@dataclass(frozen=True, slots=True)
class Wheel:
    version: str
    url: str
    yanked: bool


class Index:
    """The releases of one package, on the index that `PIP_INDEX_URL` names or else on PyPI."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._page = simple.create_project_url(index_url(), package)
        self._session = requests.Session()
        retries = Retry(total=3, backoff_factor=0.2, status_forcelist=(429, 500, 502, 503, 504))
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=retries))

    def wheels(self) -> dict[str, Wheel]:
        """One for each version: all wheels of a release hold the same source."""
        with _reading(self._page):
            reply = self._session.get(self._page, headers={"Accept": simple.ACCEPT_SUPPORTED}, timeout=_TIMEOUT)
            reply.raise_for_status()
            content_type = reply.headers["Content-Type"].partition(";")[0]
            files = simple.parse_project_details(reply.text, content_type, self._package)["files"]
        wheels = {}
        for file in sorted(files, key=lambda file: (not file.get("yanked"), file["filename"])):
            try:
                version = str(parse_wheel_filename(file["filename"])[1])
            except InvalidWheelFilename:
                continue
            wheels[version] = Wheel(version, urljoin(reply.url, file["url"]), bool(file.get("yanked")))
        return wheels

    def sources(self, wheel: Wheel) -> dict[str, bytes]:
        """The package's Python files, by path. Nothing is extracted."""
        with _reading(wheel.url), self._open(wheel.url) as file, zipfile.ZipFile(file) as archive:
            # Only plain names pass, so that no later export of these files can leave its folder.
            source = re.compile(rf"{self._package}(/[\w-]+)+\.py")
            members = [member for member in archive.infolist() if source.fullmatch(member.filename)]
            members.sort(key=lambda member: member.header_offset)
            if not 0 < sum(member.file_size for member in members) <= SOURCE_LIMIT:
                raise ValueError(f"it has no Python source, or more than the limit of {SOURCE_LIMIT >> 20} MiB")
            return {member.filename: archive.read(member) for member in members}

    @contextmanager
    def _open(self, url: str) -> Iterator[IO[bytes]]:
        with _get(self._session, url, 0, 0) as reply, tempfile.TemporaryFile() as whole:
            if reply.status_code == requests.codes.partial_content:
                size = int(reply.headers["Content-Range"].rpartition("/")[2])
                yield io.BufferedReader(_RemoteFile(self._session, url, size), _READ_AHEAD)
            else:
                whole.writelines(reply.iter_content(1 << 20))
                yield whole


class _RemoteFile(io.RawIOBase):
    """Each read is one range request."""

    def __init__(self, session: requests.Session, url: str, size: int) -> None:
        self._session, self._url, self._size, self._position = session, url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self._size)
        data = _get(self._session, self._url, self._position, end - 1).content if end > self._position else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def _get(session: requests.Session, url: str, first: int, last: int) -> requests.Response:
    headers = {"Range": f"bytes={first}-{last}", "Accept-Encoding": "identity"}
    reply = session.get(url, headers=headers, stream=True, timeout=_TIMEOUT)
    reply.raise_for_status()
    return reply


@contextmanager
def _reading(url: str) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        EOFError,
        ValueError,
        KeyError,
        zipfile.BadZipFile,
        zlib.error,
        simple.UnsupportedMIMEType,
    ) as error:
        raise BadInput(without_password(f"cannot read {url}: {error}")) from error
