"""vLLM's releases on PyPI, as a history. A release enters the store, as one commit, when it is first read."""

import json
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import git
from packaging.version import InvalidVersion, Version

from main2main import progress
from main2main.errors import BadInput
from main2main.upstream import PACKAGE, Revision, Upstream
from main2main.upstream.cache import CachedRepository
from main2main.upstream.sources import index_url, without_password
from main2main.upstream.store import Store, open_repository

if TYPE_CHECKING:
    from main2main.upstream.wheels import Index, Wheel

_LISTING_SECONDS = 600  # as long as PyPI itself lets a client keep it


class PyPI(Upstream):
    def __init__(self) -> None:
        self._cache = CachedRepository("pypi", without_password(index_url()).rstrip("/"))
        self._listing = self._cache.path / "releases.json"
        with self._cache.held():
            self.store = _ReleaseStore(open_repository(self._cache.path), self._download)
            listing = json.loads(self._listing.read_text()) if self._listing.exists() else {}
        self._listed_at: float = listing.get("at", 0)
        self._offered: dict[str, bool] = listing.get("offered", {})
        """Each release, and whether pip would pick it: one that is yanked or a candidate must be asked for by name."""

    def resolve(self, name: str) -> Revision:
        try:
            wanted = Version(name)
        except InvalidVersion:
            raise BadInput(f"{name!r} is no release: from pypi, revisions are versions such as 0.19.0") from None
        # A release that is already known needs no network.
        if wanted not in map(Version, self._offered):
            self._list()
        for version in self._offered:
            if Version(version) == wanted:
                return self._revision(version)
        raise BadInput(
            f"unknown revision {name!r}: PyPI has no wheel of that release; the newest is {self.newest().id}"
        )

    def newest(self) -> Revision:
        releases = self._releases()
        if not releases:
            raise BadInput(f"{without_password(index_url())} offers no release of {PACKAGE}")
        return self._revision(releases[-1])

    def walk(self, start: Revision, end: Revision) -> list[Revision]:
        first, last = Version(start.id), Version(end.id)
        if last < first:
            raise BadInput(f"the range is reversed: {end.short} comes before {start.short}")
        if first == last:
            return [start]
        return [start, *(self._revision(each) for each in self._releases() if first < Version(each) < last), end]

    def version(self, revision: Revision) -> str:
        return revision.id.removeprefix("v")

    def _revision(self, version: str) -> Revision:
        # Results are remembered by revision, and another index may hold another build: so the ref names the index too.
        return Revision(f"v{version}", f"refs/releases/{self._cache.path.stem}/{version}", release=version)

    def _releases(self) -> list[str]:
        if not 0 <= time.time() - self._listed_at < _LISTING_SECONDS:
            self._list()
        return sorted((version for version, offered in self._offered.items() if offered), key=Version)

    def _list(self) -> None:
        self._offered = {name: not (each.yanked or Version(name).is_prerelease) for name, each in self._wheels.items()}
        self._listed_at = time.time()
        with self._cache.held():
            self._listing.write_text(json.dumps({"at": self._listed_at, "offered": self._offered}))

    def _download(self, ref: str) -> None:
        version = ref.rpartition("/")[2]
        with self._cache.held():
            if self.store.lookup(ref):  # Another run got it while this one waited.
                return
            if version not in self._wheels:
                raise BadInput(f"PyPI no longer has a wheel of {PACKAGE} {version}")
            progress.report(f"Downloading vLLM {version}", 0, 0)
            stream = _commit(ref, self._index.sources(self._wheels[version]))
            # Neighbouring files make poor deltas, so none are tried.
            self.store.run("fast-import", "--quiet", "--done", "--depth=0", stdin=stream)

    @cached_property
    def _index(self) -> Index:
        from main2main.upstream.wheels import Index

        return Index(PACKAGE)

    @cached_property
    def _wheels(self) -> dict[str, Wheel]:
        return self._index.wheels()


class _ReleaseStore(Store):
    def __init__(self, repo: git.Repo, download: Callable[[str], None]) -> None:
        super().__init__(repo)
        self._download = download
        repo.git.set_persistent_git_options(c="pack.compression=1")

    def obtain(self, sha: str) -> str:
        if found := self.lookup(sha):
            return found[0]
        self._download(sha)
        return self.run("rev-parse", "--verify", sha).strip()


def _commit(ref: str, files: Mapping[str, bytes]) -> bytes:
    """What git fast-import reads."""
    head = f"commit {ref}\ncommitter main2main <> 0 +0000\ndata 0\n".encode()
    entries = (b"M 100644 inline %b\ndata %d\n%b\n" % (path.encode(), len(data), data) for path, data in files.items())
    return b"".join([head, *entries, b"done\n"])
