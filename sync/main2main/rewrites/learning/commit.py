"""Upstream's files on both sides of a commit."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from main2main.changes import Place
from main2main.cores import without_collector
from main2main.rewrites.text.source import Function, Source, module_name
from main2main.rewrites.unsure import Unsure
from main2main.upstream.store import Store, Tree

_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))?", re.MULTILINE)
_LONG_STATEMENT = 30


@dataclass(frozen=True)
class Commit:
    store: Store
    parent: str
    sha: str

    @cached_property
    def _old(self) -> Tree:
        return _tree(self.store, self.parent)

    @cached_property
    def _new(self) -> Tree:
        return _tree(self.store, self.sha)

    @cached_property
    def _paths(self) -> dict[str, str]:
        return {module_name(path): path for path in (*self._old, *self._new)}

    @cached_property
    def _hunks(self) -> dict[str, str]:
        return self.store.diff(self.parent, self.sha)

    @cached_property
    def _edited(self) -> dict[str, str]:
        """Of each changed file, the old lines that were changed, and those above that may open their statement."""
        edited = {}
        for path in sorted(self._hunks.keys() & self._old.keys() & self._new.keys()):
            lines = self.store.read(self._old[path]).split("\n")
            ranges = ((int(start), int(count or 1)) for start, count in _HUNK.findall(self._hunks[path]))
            near = {number for start, count in ranges for number in range(start - _LONG_STATEMENT, start + count)}
            edited[path] = "".join(f"\n{line}" for number, line in enumerate(lines) if number in near)
        return edited

    def is_module(self, name: str) -> bool:
        return name in self._paths

    def hunks(self, path: str) -> list[str]:
        return self._hunks[path].split("\n@@")

    def still_has(self, word: str) -> bool:
        return bool(self.store.grep(self.sha, [word])[word])

    @cached_property
    def patch(self) -> str:
        return "".join(self._hunks.values())

    @cached_property
    def added_methods(self) -> set[str]:
        found = re.findall(r"^([-+]) +(?:async )?def (\w+)", self.patch, re.MULTILINE)
        return {name for sign, name in found if sign == "+"} - {name for sign, name in found if sign == "-"}

    @cached_property
    def added_strings(self) -> set[str]:
        return set(re.findall(r'"(.*?)"', "\n".join(re.findall(r"^\+.*", self.patch, re.MULTILINE))))

    def paths(self, pattern: str) -> Iterator[str]:
        """The files that it changed at or just below a match of the pattern. In a release, they may be hundreds."""
        search = re.compile(pattern).search
        return (path for path, text in self._edited.items() if search(text))

    def changed(self, pattern: str) -> Iterator[tuple[Source, Source]]:
        """Those files, before and after."""
        for path in self.paths(pattern):
            with suppress(SyntaxError):
                yield _source(self.store, path, self._old[path]), _source(self.store, path, self._new[path])

    def were(self, pattern: str) -> Iterator[Source]:
        """Those files as they were."""
        for path in self.paths(pattern):
            with suppress(SyntaxError):
                yield _source(self.store, path, self._old[path])

    def adds(self, word: str) -> bool:
        return bool(re.search(rf"^\+.*\b{word}\b", "\n".join(self._hunks.values()), re.MULTILINE))

    def old_module(self, module: str) -> Source:
        return self._module(self._old, module)

    def new_module(self, module: str) -> Source:
        return self._module(self._new, module)

    def old_function(self, place: Place) -> tuple[Source, Function]:
        return _function(self.old_module(place.module), place)

    def new_function(self, place: Place) -> tuple[Source, Function]:
        return _function(self.new_module(place.module), place)

    def _module(self, tree: Tree, module: str) -> Source:
        stem = module.replace(".", "/")
        for path in (f"{stem}/__init__.py", f"{stem}.py"):
            if path in tree:
                with suppress(SyntaxError):
                    return _source(self.store, path, tree[path])
        raise Unsure(f"upstream's `{module}` cannot be read")


def _function(source: Source, place: Place) -> tuple[Source, Function]:
    if function := source.functions.get(place.name) or source.functions.get(f"{place.name}.__init__"):
        return source, function
    raise Unsure(f"upstream's `{place}` is no plain function")


@lru_cache(maxsize=8)
def _tree(store: Store, sha: str) -> Tree:
    return store.tree(sha)


@lru_cache(maxsize=32)
def _source(store: Store, path: str, blob: str) -> Source:
    with without_collector():
        return Source(path, store.read(blob).encode())
