"""Upstream's files over a range of revisions, and where in them a word is worth looking for."""

import functools
import re
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

from main2main.index.snapshot import Library, Snapshot
from main2main.upstream import Revision, Upstream

_SEPARATORS = str.maketrans({chr(code): " " for code in range(128) if not re.match(r"\w", chr(code))})


def words_in(text: str) -> set[str]:
    return set(text.translate(_SEPARATORS).split())


@dataclass(frozen=True)
class Diff:
    hunks: dict[str, str]
    """By file, without context."""
    backwards: bool = False

    def removed(self, path: str) -> list[str]:
        return self._lines(path, "+" if self.backwards else "-")

    def added(self, path: str) -> list[str]:
        return self._lines(path, "-" if self.backwards else "+")

    def _lines(self, path: str, sign: str) -> list[str]:
        return [line[1:].strip() for line in self.hunks.get(path, "").split("\n") if line.startswith(sign)]

    @cached_property
    def _files(self) -> dict[str, set[str]]:
        return {path: words_in(hunks) for path, hunks in self.hunks.items()}

    @cached_property
    def words(self) -> set[str]:
        return set[str]().union(*self._files.values())

    def touching(self, word: str) -> list[str]:
        return [path for path, words in self._files.items() if word in words] if word in self.words else []


class Archive:
    """Upstream at any revision. What is read stays read."""

    def __init__(self, upstream: Upstream) -> None:
        self.upstream = upstream
        self.version = functools.cache(upstream.version)
        self._library = Library(upstream.store.read)
        self._snapshots: dict[Revision, Snapshot] = {}
        self._diffs: dict[tuple[Revision, Revision], Future[Diff]] = {}
        self._words_by_blob: dict[str, frozenset[str]] = {}
        self._words: dict[Revision, frozenset[str]] = {}

    def snapshot(self, revision: Revision) -> Snapshot:
        if revision not in self._snapshots:
            self._snapshots[revision] = Snapshot(self._library, self.upstream.store.tree(revision.sha))
        return self._snapshots[revision]

    def diff(self, before: Revision, after: Revision) -> Future[Diff]:
        """Git works on it while Python goes on."""
        if (before, after) not in self._diffs:
            store = self.upstream.store
            thread = ThreadPoolExecutor(1)
            self._diffs[before, after] = thread.submit(lambda: Diff(store.diff(before.sha, after.sha)))
            thread.shutdown(wait=False)
        return self._diffs[before, after]

    def words(self, revision: Revision) -> frozenset[str]:
        """All of them. This and `mentions` read every file."""
        if revision not in self._words:
            self._words[revision] = frozenset[str]().union(*(words for _, words in self._vocabulary(revision)))
        return self._words[revision]

    def mentions(self, revision: Revision, word: str) -> list[str]:
        return [path for path, words in self._vocabulary(revision) if word in words]

    def _vocabulary(self, revision: Revision) -> Iterator[tuple[str, frozenset[str]]]:
        for path, blob in self.snapshot(revision).tree.items():
            if blob not in self._words_by_blob:
                self._words_by_blob[blob] = frozenset(words_in(self.upstream.store.read(blob)))
            yield path, self._words_by_blob[blob]


@dataclass(frozen=True)
class History:
    archive: Archive
    start: Revision
    end: Revision

    @property
    def diff(self) -> Diff:
        """Between the two ends."""
        return self.archive.diff(self.start, self.end).result()

    @cached_property
    def revisions(self) -> list[Revision]:
        """The start, and each step from there to the end."""
        return [self.start, *self.archive.upstream.walk(self.start, self.end)[1:]]

    def touching(self, word: str) -> list[str]:
        """The files in which the range changed a line with this word. Without a range, all that have it."""
        return self.archive.mentions(self.end, word) if self.start == self.end else self.diff.touching(word)
