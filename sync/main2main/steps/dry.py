"""A dry run: steps pile up in memory, and come out as one diff that `git apply` takes."""

import difflib
import re
from collections.abc import Mapping
from pathlib import Path

import git


class DryTree:
    """Stands in for a `Worktree`. The folder may be dirty, or no repository at all."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.notices: list[str] = []
        self._files: dict[str, bytes | None] = {}

    def tracked(self) -> set[str] | None:
        return set(git.Git(self.root).ls_files("-z", with_exceptions=False).split("\0")[:-1]) or None

    def read(self, path: str) -> bytes | None:
        return self._files[path] if path in self._files else read(self.root / path)

    def commit(self, files: Mapping[str, bytes | None], message: str) -> None:
        self._files.update(files)

    def diff(self) -> str:
        return diff(self.root, self._files)


def read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def diff(root: Path, files: Mapping[str, bytes | None]) -> str:
    """From the files on disk to these."""
    return "".join(_of_file(path, read(root / path), files[path]) for path in sorted(files))


def _of_file(path: str, old: bytes | None, new: bytes | None) -> str:
    names = "/dev/null" if old is None else f"a/{path}", "/dev/null" if new is None else f"b/{path}"
    lines = difflib.unified_diff(_lines(old), _lines(new), *names)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _lines(content: bytes | None) -> list[str]:
    return re.findall(r".*\n|.+", (content or b"").decode(errors="replace"))
