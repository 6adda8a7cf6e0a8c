"""Results kept on disk between runs, under the hash of everything that they depend on."""

import functools
import hashlib
import os
import pickle
import shutil
import sys
import time
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

_IDLE_SECONDS = 7 * 24 * 3600


def digest(*parts: bytes | str) -> str:
    joined = b"\0".join(part if isinstance(part, bytes) else part.encode("utf-8", "surrogateescape") for part in parts)
    return hashlib.sha256(joined).hexdigest()[:40]


@functools.cache
def _program() -> str:
    """Another version of this tool, or of Python's grammar, has other results."""
    return digest(sys.version, *(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))[:16]


class Memo:
    def __init__(self) -> None:
        self._folder = platformdirs.user_cache_path("main2main") / "analysis" / _program()

    def get(self, key: str) -> Any | None:
        """None also for a damaged entry: zlib's checksum notices."""
        try:
            return pickle.loads(zlib.decompress((self._folder / key).read_bytes()))
        except OSError, zlib.error:
            return None

    def put(self, key: str, value: object) -> None:
        partial = self._folder / f"{key}.{os.getpid()}"
        with suppress(OSError):  # A cache that cannot be written only costs time.
            if not self._folder.exists():
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._drop_idle_versions()
            partial.write_bytes(zlib.compress(pickle.dumps(value, pickle.HIGHEST_PROTOCOL), 1))
            partial.replace(self._folder / key)

    def _drop_idle_versions(self) -> None:
        for folder in self._folder.parent.iterdir():
            if time.time() - folder.stat().st_mtime > _IDLE_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
