"""What `check` and `audit` find, and the questions about upstream that rewrites ask."""

import ast
import sys
from collections.abc import Callable, Collection
from dataclasses import replace

from main2main import cores
from main2main.analysis import verdicts
from main2main.analysis.examination import Examination, Purpose
from main2main.changes import Place
from main2main.findings import Finding, Kind, Role, Severity, Span
from main2main.index import limits, terms
from main2main.index.constructors import callable_of
from main2main.index.definitions import Definition, Module
from main2main.index.history import Archive, History
from main2main.index.snapshot import Library, Snapshot
from main2main.index.successors import Succession
from main2main.index.world import World
from main2main.memo import Memo, digest
from main2main.plugin import Plugin
from main2main.signature import Signature
from main2main.upstream import Revision, Upstream
from main2main.uses.catalogue import Cataloguer, import_path

_NO_PLUGIN = Snapshot(Library(str), {})


class Analyzer:
    """Keep one for a whole run: it reads each version of a file once."""

    def __init__(self, upstream: Upstream, *, progress: Callable[[str, int, int], None] | None = None) -> None:
        self._progress = progress or (lambda stage, done, total: None)
        self._memo = Memo()
        self._archive = Archive(upstream)
        self._cataloguer = Cataloguer(self._memo, self._progress)
        self._alone: dict[Revision, World] = {}
        self._is_cold = True
        sys.setrecursionlimit(max(sys.getrecursionlimit(), limits.FRAMES))

    def check(
        self,
        plugin: Plugin,
        start: Revision,
        end: Revision,
        *,
        release: Revision | None = None,
        files: Collection[str] | None = None,
    ) -> list[Finding]:
        """What works at `start` and not at `end`, and what does not work on the release: in `files`, or in all."""
        found = self._findings(plugin, Purpose.RANGE, start, end, files)
        return found + self._on_release(plugin, end, release, found, files)

    def audit(
        self,
        plugin: Plugin,
        revision: Revision,
        *,
        release: Revision | None = None,
        files: Collection[str] | None = None,
    ) -> list[Finding]:
        """What is broken, stale or dead at one revision: in `files`, or in all."""
        found = self._findings(plugin, Purpose.AUDIT, revision, revision, files)
        if release and any(map(_is_merely_idle, found)):
            # Code that has no effect at one revision may be there for the other.
            there = {finding.identity for finding in self._findings(plugin, Purpose.AUDIT, release, release, files)}
            found = [each for each in found if each.identity in there or not _is_merely_idle(each)]
        outlived = self._findings(plugin, Purpose.OUTLIVED, release or revision, release or revision, files)
        return found + outlived + self._on_release(plugin, revision, release, found, files)

    def _on_release(
        self,
        plugin: Plugin,
        main: Revision,
        release: Revision | None,
        on_main: list[Finding],
        files: Collection[str] | None = None,
    ) -> list[Finding]:
        if release is None or release == main:
            return []
        known = {(finding.site, finding.symbol) for finding in on_main}
        return [
            replace(finding, on_release=True)
            for finding in self._findings(plugin, Purpose.RELEASE, main, release, files)
            if finding.severity is Severity.BREAK and (finding.site, finding.symbol) not in known
        ]

    def _findings(
        self, plugin: Plugin, purpose: Purpose, start: Revision, end: Revision, files: Collection[str] | None = None
    ) -> list[Finding]:
        question = repr((purpose, start, end, files if files is None else sorted(files)))
        key = digest(question, *self._cataloguer.keys(plugin).values())
        found: list[Finding] | None = self._memo.get(key)
        if found is None:
            history = History(self._archive, start, end)
            with cores.without_collector():
                catalogue = self._cataloguer.catalogue(plugin, meanwhile=history.prefetch)
                examination = Examination(catalogue, history, purpose, self._progress, files, in_parallel=self._is_cold)
                found, self._is_cold = verdicts.findings(plugin, examination.verdicts()), False
            found.sort(key=lambda finding: history.revisions.index(finding.cause) if finding.cause else 0)
            if purpose in (Purpose.RANGE, Purpose.AUDIT):
                found = verdicts.unparsable(catalogue) + found
            found = [finding for finding in found if files is None or finding.site.file in files]
            self._memo.put(key, found)
        return found

    def exists(self, place: Place, revision: Revision) -> bool:
        return self._world(revision).exists(terms.of_place(place))

    def signature(self, place: Place, revision: Revision) -> Signature | None:
        """Of a function as it is defined, with `self`; of a class, as it is called."""
        world, term = self._world(revision), terms.of_place(place)
        callee = callable_of(world, term)
        return callee._replace(bound=world.cls(term) is not None).signature if callee else None

    def source(self, place: Place, revision: Revision) -> str | None:
        """A module's text, or a definition with its decorators and without indentation."""
        world, term = self._world(revision), terms.of_place(place)
        member = world.find(term)
        direct = [definition for definition, _ in member.entry.definitions] if member else []
        match [*direct, *world.resolve(term)]:
            case [Definition() as definition, *_]:
                return definition.source
            case [Module() as module, *_]:
                return module.text
        return None

    def successor(self, place: Place, before: Revision, after: Revision, *, patched: bool) -> Place | None:
        """Of a module's name, where a finding has none to give: for a patch of it, or because it was an alias."""
        succession = Succession(self._world(before), self._world(after), self._archive.diff(before, after).result())
        found = (succession.of_patched if patched else succession.of_alias)(terms.of_place(place))
        return terms.place(found) if found else None

    def replacements(self, plugin: Plugin, place: Place) -> list[tuple[str, Span]]:
        """The plugin's functions that a patch puts in that place."""
        return [(file, Span(*at[:4])) for file, _, at in self._cataloguer.catalogue(plugin).replacing(place)]

    def holds(self, plugin: Plugin, file: str, test: ast.expr, revision: Revision) -> bool | None:
        """The truth of a test in one of the plugin's files. None if the revision alone does not decide it."""
        world = replace(self._world(revision), plugin=self._cataloguer.snapshot(plugin))
        module = world.plugin.file(import_path(plugin, file))
        return world.truth.of(module.reader_at(getattr(test, "lineno", 0)).condition(test)) if module else None

    def _world(self, revision: Revision) -> World:
        if revision not in self._alone:
            self._alone[revision] = World(revision, self._archive.version, self._archive.snapshot(revision), _NO_PLUGIN)
        return self._alone[revision]


def _is_merely_idle(finding: Finding) -> bool:
    assigned = finding.kind is Kind.PATCH_TARGET_GONE and finding.site.role is Role.ATTRIBUTE
    return assigned or finding.kind in (Kind.OVERRIDE_ORPHANED, Kind.REMOVABLE)
