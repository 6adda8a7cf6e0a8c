"""What `check` and `audit` find, and the questions about upstream that rewrites ask."""

import ast
import gc
import re
import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from main2main.changes import Place, SignatureChanged
from main2main.checks import patches
from main2main.checks.problem import dotted
from main2main.examination import Examination, Verdict
from main2main.findings import Finding, Kind, Role, Severity, Site, Span
from main2main.index import terms
from main2main.index.constructors import callable_of
from main2main.index.definitions import Definition, Module
from main2main.index.history import Archive, History
from main2main.index.snapshot import Library, Snapshot
from main2main.index.world import World
from main2main.memo import Memo, digest
from main2main.plugin import Plugin
from main2main.signature import Signature
from main2main.upstream import Revision, Upstream
from main2main.uses.catalogue import Catalogue, Cataloguer, import_path
from main2main.uses.records import Patch

_ACCEPT = re.compile(rb"#.*\bmain2main:\s*accept\b[\s:]*(\S[^#]*)", re.IGNORECASE)
_RECURSION = 4000


class Analyzer:
    """Keep one for a whole run: it reads each version of a file once."""

    def __init__(self, upstream: Upstream, *, progress: Callable[[str, int, int], None] | None = None) -> None:
        self._progress = progress or (lambda stage, done, total: None)
        self._memo = Memo()
        self._archive = Archive(upstream)
        self._cataloguer = Cataloguer(self._memo, self._progress)
        self._alone: dict[Revision, World] = {}
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION))
        # Syntax trees are millions of small objects that stay alive: by default, a third of the time goes to the collector.
        gc.set_threshold(1_000_000)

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
        found = self._findings(plugin, "check", start, end, files)
        return self._with_release(plugin, found, end, release, files)

    def audit(self, plugin: Plugin, revision: Revision, *, release: Revision | None = None) -> list[Finding]:
        """What is broken, stale or dead at one revision."""
        found = self._findings(plugin, "audit", revision, revision)
        if release:
            # Code that has no effect at one revision may be there for the other.
            there = {finding.identity for finding in self._findings(plugin, "audit", release, release)}
            found = [each for each in found if each.identity in there or not _is_merely_idle(each)]
        return self._with_release(
            plugin, found + self._findings(plugin, "outlived", revision, release or revision), revision, release
        )

    def _with_release(
        self,
        plugin: Plugin,
        found: list[Finding],
        main: Revision,
        release: Revision | None,
        files: Collection[str] | None = None,
    ) -> list[Finding]:
        if release and release != main:
            known = {(finding.site, finding.symbol) for finding in found}
            there = self._findings(plugin, "release", main, release, files)
            found = found + [
                each for each in there if each.severity is Severity.BREAK and (each.site, each.symbol) not in known
            ]
        return found

    def _findings(
        self, plugin: Plugin, purpose: str, start: Revision, end: Revision, files: Collection[str] | None = None
    ) -> list[Finding]:
        key = digest(
            purpose, repr(start), repr(end), repr(files and sorted(files)), *self._cataloguer.keys(plugin).values()
        )
        found: list[Finding] | None = self._memo.get(key)
        if found is None:
            found = [
                each
                for each in self._examine(plugin, purpose, start, end, files)
                if files is None or each.site.file in files
            ]
            self._memo.put(key, found)
        return found

    def _examine(
        self, plugin: Plugin, purpose: str, start: Revision, end: Revision, files: Collection[str] | None
    ) -> list[Finding]:
        def prepare() -> None:
            if start != end and purpose != "outlived":
                self._archive.diff(start, end)

        catalogue = self._cataloguer.catalogue(plugin, prepare)
        examination = Examination(
            catalogue, History(self._archive, start, end), self._progress, purpose == "release", files
        )
        if purpose == "outlived":
            oldest = examination.world(end)
            return _findings(
                plugin,
                (
                    Verdict(file, at, problem, None)
                    for file, use, at in catalogue.all(Patch)
                    for problem in patches.outlived(use, oldest)
                ),
            )
        verdicts = () if purpose == "check" and start == end else examination.verdicts()
        found = [replace(each, on_release=purpose == "release") for each in _findings(plugin, verdicts)]
        return _unparsable(catalogue) + found

    def _world(self, revision: Revision) -> World:
        if revision not in self._alone:
            nothing = Snapshot(Library(str), {})
            self._alone[revision] = World(revision, self._archive.version, self._archive.snapshot(revision), nothing)
        return self._alone[revision]

    def exists(self, place: Place, revision: Revision) -> bool:
        return self._world(revision).exists(terms.of_place(place))

    def signature(self, place: Place, revision: Revision) -> Signature | None:
        """Of a function as it is defined, with `self`; of a class, as it is called."""
        world, term = self._world(revision), terms.of_place(place)
        callee = callable_of(world, term)
        return callee and callee._replace(bound=world.cls(term) is not None).signature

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

    def holds(self, plugin: Plugin, file: str, test: ast.expr, revision: Revision) -> bool | None:
        """The truth of a test in one of the plugin's files. None if the revision alone does not decide it."""
        snapshot = self._cataloguer.snapshot(plugin)
        world = World(revision, self._archive.version, self._archive.snapshot(revision), snapshot)
        module = snapshot.file(import_path(plugin, file))
        return module and world.truth.of(module.reader_at(getattr(test, "lineno", 0)).condition(test))


def _is_merely_idle(finding: Finding) -> bool:
    assigned = finding.kind is Kind.PATCH_TARGET_GONE and finding.site.role is Role.ATTRIBUTE
    return assigned or finding.kind in (Kind.OVERRIDE_ORPHANED, Kind.REMOVABLE)


def _unparsable(catalogue: Catalogue) -> list[Finding]:
    errors = {file: scanned.error for file, scanned in catalogue.files.items() if scanned.error}
    return [
        Finding(
            Site(file, line, Span(line, 0, line, 0), Role.OTHER),
            Kind.UNPARSABLE,
            Severity.BREAK,
            "",
            f"The file cannot be parsed: {reason}.",
            "Mend it, or run main2main with a Python that knows its syntax.",
        )
        for file, (line, reason) in errors.items()
    ]


def _findings(plugin: Plugin, verdicts: Iterable[Verdict]) -> list[Finding]:
    """One for each place, kind, symbol and cause."""
    found: dict[object, Finding] = {}
    for file, locations, problem, cause in verdicts:
        if problem.elsewhere:
            file, locations = problem.elsewhere[0], [problem.elsewhere[1]]
        for *corners, scope in locations:
            span = Span(*corners)
            line = span.end_line if problem.role is Role.ATTRIBUTE else span.line + problem.line
            site = Site(file, line, span, problem.role, scope)
            finding = Finding(
                site,
                problem.kind,
                problem.severity,
                dotted(problem.symbol),
                problem.message,
                problem.advice,
                problem.old,
                problem.new,
                cause,
                problem.change,
                accepted=_accepted(plugin, site),
            )
            key = file, span, problem.kind, problem.detail if problem.role is Role.CLASS else None, cause
            found[key] = _joined(found[key], finding) if key in found else finding
    return sorted(found.values(), key=lambda each: (each.site.file, each.site.line, each.site.span.column, each.symbol))


def _joined(first: Finding, second: Finding) -> Finding:
    if first.kind is not Kind.BODY_DRIFT:
        is_further = first.message != second.message and isinstance(first.change, SignatureChanged)
        return (
            replace(first, message=f"{first.message} It {second.message.split(' ', 1)[1]}")
            if is_further and second.message.split(" ", 1)[1] not in first.message
            else first
        )
    old, new = (
        "\n".join(dict.fromkeys(filter(None, pair))) if pair[1] not in pair[0] else pair[0]
        for pair in ((first.old, second.old), (first.new, second.new))
    )
    return replace(first, old=old, new=new)


def _accepted(plugin: Plugin, site: Site) -> str | None:
    data = plugin.files[site.file]
    if b"main2main" not in data.lower():
        return None
    lines = data.splitlines()
    found = filter(None, (_ACCEPT.search(lines[number - 1]) for number in (site.line, site.span.line)))
    return next((match[1].decode(errors="replace").strip() for match in found), None)
