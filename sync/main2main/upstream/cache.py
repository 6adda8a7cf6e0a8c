"""A bare repository in the user's cache. Runs take turns to write it, and one that finds it damaged starts it anew."""

import hashlib
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import git
import platformdirs
from filelock import FileLock

_FORMAT = 1


class CachedRepository:
    """Git trusts its own files, so a damaged one could change a result in silence. A seal over all of them cannot."""

    def __init__(self, kind: str, source: str) -> None:
        name = hashlib.sha256(source.encode()).hexdigest()[:16]
        self.path = platformdirs.user_cache_path("main2main") / f"{kind}-{_FORMAT}" / f"{name}.git"
        self._checksums: dict[tuple[Path, int, int], int] = {}

    @contextmanager
    def held(self) -> Iterator[None]:
        """The repository is whole, perhaps empty, and nobody else writes it. Reading needs no lock: git only adds."""
        seal = self.path.with_suffix(".seal")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            if not (self.path.is_dir() and seal.is_file() and seal.read_bytes() == self._fingerprint()):
                self._start_anew()
            try:
                yield
            finally:
                seal.write_bytes(self._fingerprint())

    def _start_anew(self) -> None:
        if self.path.is_dir():
            shutil.rmtree(self.path)
        self.path.unlink(missing_ok=True)
        git.Git().init("--bare", "--template=", self.path, env={"GIT_DIR": str(self.path)})

    def _fingerprint(self) -> bytes:
        files = sorted(path for path in self.path.rglob("*") if path.is_file())
        lines = (f"{self._checksum(path):08x} {path.relative_to(self.path)}\n" for path in files)
        return "".join(lines).encode(errors="replace")

    def _checksum(self, path: Path) -> int:
        status = path.stat()
        key = path, status.st_size, status.st_ctime_ns
        # A pack is large and never rewritten, so it is read once a run.
        if path.suffix != ".pack" or key not in self._checksums:
            checksum = 0
            with path.open("rb") as file:
                while block := file.read(1 << 20):
                    checksum = zlib.crc32(block, checksum)
            self._checksums[key] = checksum
        return self._checksums[key]
