"""Upstream's files over a range of revisions, and where in them a word is worth looking for."""

import functools
import sys
from collections.abc import Iterator, KeysView, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from main2main.index.diff import HUNK_HEADER, Diff, words_in
from main2main.index.snapshot import Library, Snapshot
from main2main.upstream import Revision, Upstream
from main2main.upstream.store import open_repository


class Archive:
    """Upstream at any revision. What is read stays read."""

    def __init__(self, upstream: Upstream) -> None:
        self.upstream = upstream
        self._head_hunks_by_method()
        self.version = functools.cache(upstream.version)
        self.diff = functools.lru_cache(maxsize=32)(self._diff)  # A walk leaves ranges behind, and they are large.
        self._library = Library(upstream.store.read)
        self._snapshots: dict[Revision, Snapshot] = {}
        self._steps: dict[Revision, tuple[Revision, dict[str, str | None]]] = {}
        """For a revision: the one before it, and the files that differ."""
        self._walks: list[list[Revision]] = []
        self._greps: dict[tuple[Revision, str], list[str]] = {}
        self._words_by_blob: dict[str, frozenset[str]] = {}
        self._words: dict[Revision, frozenset[str]] = {}

    def _head_hunks_by_method(self) -> None:
        self.upstream.store.repo.git.set_persistent_git_options(c=f"diff.default.xfuncname={HUNK_HEADER}")

    def reconnect(self) -> None:
        """In a forked process: its parent goes on talking to the git process that they share."""
        store = self.upstream.store
        self._parents_repo = store.repo  # Dropping it would end that process.
        store.repo = open_repository(Path(store.repo.git_dir))
        self._head_hunks_by_method()

    def walk(self, start: Revision, end: Revision) -> list[Revision]:
        """The start, and each step from there to the end."""
        for known in self._walks:
            if start in known and end in known and (part := known[known.index(start) : known.index(end) + 1]):
                return part
        way = self.upstream.walk(start, end)
        if end.id == end.sha:  # Comparing releases from PyPI would download each.
            self._learn_steps(way)
        self._walks.append([start, *way[1:]] if len(way) > 1 else [start, end])
        return self._walks[-1]

    def _learn_steps(self, way: Sequence[Revision]) -> None:
        """One git process for the trees of a whole range, in place of one for each tree that a bisection visits."""
        changes = self.upstream.store.changes([revision.sha for revision in way])
        self._steps.update(zip(way[1:], zip(way[:-1], changes, strict=True), strict=True))

    def changed_files(self, revision: Revision) -> KeysView[str]:
        """As far as a walk has shown."""
        return self._steps.get(revision, (revision, {}))[1].keys()

    def snapshot(self, revision: Revision) -> Snapshot:
        if revision not in self._snapshots:
            base, steps = revision, []
            while base not in self._snapshots and base in self._steps:
                base, changed = self._steps[base]
                steps.append(changed)
            tree = dict(self._snapshots[base].tree) if base in self._snapshots else self.upstream.store.tree(base.sha)
            for path, blob in (change for changed in reversed(steps) for change in changed.items()):
                if blob:
                    tree[path] = blob
                else:
                    del tree[path]
            self._snapshots[revision] = Snapshot(self._library, tree)
        return self._snapshots[revision]

    def _diff(self, before: Revision, after: Revision) -> Future[Diff]:
        """Git works on it while Python goes on."""
        thread = ThreadPoolExecutor(1)
        future = thread.submit(lambda: Diff(self.upstream.store.diff(before.sha, after.sha)))
        thread.shutdown(wait=False)
        return future

    def grep(self, revision: Revision, word: str) -> list[str]:
        """Quicker than `mentions` for a word or two."""
        if (revision, word) not in self._greps:
            self._greps[revision, word] = self.upstream.store.grep(revision.sha, [word])[word]
        return self._greps[revision, word]

    def words(self, revision: Revision) -> frozenset[str]:
        """All of them. This and `mentions` read every file."""
        if revision not in self._words:
            self._words = dict(list(self._words.items())[-2:])  # A walk leaves revisions behind.
            self._words[revision] = frozenset[str]().union(*(words for _, words in self._vocabulary(revision)))
        return self._words[revision]

    def mentions(self, revision: Revision, word: str) -> list[str]:
        return [path for path, words in self._vocabulary(revision) if word in words]

    def _vocabulary(self, revision: Revision) -> Iterator[tuple[str, frozenset[str]]]:
        for path, blob in self.snapshot(revision).tree.items():
            if blob not in self._words_by_blob:
                self._words_by_blob[blob] = frozenset(map(sys.intern, words_in(self.upstream.store.read(blob))))
            yield path, self._words_by_blob[blob]


@dataclass(frozen=True)
class History:
    archive: Archive
    start: Revision
    end: Revision

    def possible_reverts(self, at: int) -> list[int]:
        """The revisions between this one and the end that say that they revert, or that change much the same files."""
        files = self.archive.changed_files(self.revisions[at])
        return [
            later
            for later, revision in enumerate(self.revisions[at + 1 : -1], at + 1)
            if (shared := len(files & (changed := self.archive.changed_files(revision))))
            and ("revert" in revision.subject.lower() or shared == len(changed) > len(files) / 2)
        ]

    def prefetch(self) -> None:
        """Put git to work while the plugin is read."""
        if not self.is_point:
            self.archive.diff(self.start, self.end)

    @cached_property
    def diff(self) -> Diff:
        """Between the two ends."""
        return self.archive.diff(self.start, self.end).result()

    @cached_property
    def revisions(self) -> list[Revision]:
        return self.archive.walk(self.start, self.end)

    @cached_property
    def is_point(self) -> bool:
        return self.start == self.end

    def touching(self, word: str) -> list[str]:
        """The files in which the range changed a line with this word. Without a range, all that have it."""
        return self.archive.mentions(self.end, word) if self.is_point else self.diff.touching(word)
