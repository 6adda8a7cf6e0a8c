"""What all the rewrites of one step share."""

import ast
import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

from main2main.analyzer import Analyzer
from main2main.changes import Moved, Place
from main2main.findings import Finding
from main2main.plugin import Plugin
from main2main.rewrites.learning.commit import Commit
from main2main.rewrites.text.layout import line_width
from main2main.rewrites.text.source import Source, span_of
from main2main.upstream import Revision, Upstream

_parsed = lru_cache(maxsize=64)(Source)
"""Most files are the same from one step to the next."""


@dataclass(frozen=True)
class Job:
    plugin: Plugin
    findings: Sequence[Finding]
    upstream: Upstream
    analyzer: Analyzer
    before: Revision
    after: Revision
    release: Revision | None
    guard: str | None
    precedents: dict[object, list[Any]] = field(default_factory=dict, init=False)
    """What was learnt for one call of a function holds for the next."""
    _sources: dict[str, Source] = field(default_factory=dict, init=False)
    _commits: dict[Revision | None, Commit] = field(default_factory=dict, init=False)

    @cached_property
    def width(self) -> int:
        return line_width(self.plugin.files.values())

    @cached_property
    def step(self) -> Commit:
        """The whole step, as if it were one commit."""
        return Commit(self.upstream.store, self.before.sha, self.after.sha)

    @cached_property
    def _walk(self) -> list[Revision]:
        return self.upstream.walk(self.before, self.after)

    def sides(self, cause: Revision | None) -> tuple[Revision, Revision]:
        """Of the one commit behind a finding, so that the quiet commits of the step teach nothing."""
        pairs = itertools.pairwise(self._walk if len(self._walk) > 2 else ())
        return next((pair for pair in pairs if pair[1] == cause), (self.before, self.after))

    def commit(self, cause: Revision | None) -> Commit:
        if cause not in self._commits:
            commit = Commit(self.upstream.store, *(each.sha for each in self.sides(cause)))
            self._commits[cause] = self.step if commit == self.step else commit
        return self._commits[cause]

    def successor(self, place: Place) -> Place | None:
        """Of a module's name that no finding is about: what the analysis would say of an import of it."""
        path = f"{self.plugin.package}/__init__.py"
        importer = replace(self.plugin, files={path: f"from {place.module} import {place.name}\n".encode()})
        changes = (each.change for each in self.analyzer.check(importer, self.before, self.after))
        return next((each.new for each in changes if isinstance(each, Moved) and each.old == place), None)

    def finding_at(self, source: Source, node: ast.AST) -> Finding | None:
        span = span_of(node) if hasattr(node, "lineno") else None
        return next((each for each in self.findings if (each.site.file, each.site.span) == (source.path, span)), None)

    def source(self, path: str) -> Source:
        if path not in self._sources:
            self._sources[path] = _parsed(path, self.plugin.files[path])
        return self._sources[path]

    def mentioning(self, *words: str) -> Iterator[Source]:
        """The plugin's readable files that hold all the words."""
        for path, data in self.plugin.files.items():
            if all(word.encode() in data for word in words):
                with suppress(SyntaxError, ValueError):
                    yield self.source(path)
