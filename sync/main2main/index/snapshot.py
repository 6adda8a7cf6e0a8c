"""The modules of one tree of files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from main2main.index.definitions import Module
from main2main.index.terms import Term


def term_of(path: str) -> Term:
    return path.removesuffix(".py").removesuffix("/__init__")


@dataclass(frozen=True)
class Library:
    """Reads each version of a file once, for all snapshots."""

    read: Callable[[str], str]
    _modules: dict[tuple[str, str], Module] = field(default_factory=dict)

    def module(self, path: str, blob: str) -> Module:
        if (path, blob) not in self._modules:
            self._modules[path, blob] = Module(term_of(path), self.read(blob), path.rpartition("/")[0])
        return self._modules[path, blob]


@dataclass(frozen=True)
class Snapshot:
    library: Library
    tree: Mapping[str, str]
    """The blob of each file, by its path from the folder that imports start in."""

    def file(self, path: str) -> Module | None:
        return self.library.module(path, self.tree[path]) if path in self.tree else None

    def module(self, term: Term) -> Module | None:
        found = self.file(f"{term}/__init__.py") or self.file(f"{term}.py")
        return Module(term, "", term) if found is None and term in self._folders else found

    @cached_property
    def _folders(self) -> set[str]:
        """A folder without `__init__.py` can be imported too."""
        folders: set[str] = set()
        level = set(self.tree)
        while level := {path.rpartition("/")[0] for path in level} - folders - {""}:
            folders |= level
        return folders
