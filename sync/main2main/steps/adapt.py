"""Rewrites one step's findings and checks the result. An edit that does not hold up is dropped."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace

from main2main import rewrites
from main2main.findings import Finding, Kind, Role
from main2main.outcome import OpenItem, Rewritten
from main2main.plugin import Plugin
from main2main.project import Project
from main2main.shims.revisit import needs_work
from main2main.upstream import Revision


def adapt(
    project: Project,
    plugin: Plugin,
    start: Revision,
    end: Revision,
    findings: Sequence[Finding],
    ignored: Sequence[Finding] = (),
) -> Rewritten:
    step = _Step(project, plugin, start, end, findings)
    groups = defaultdict(list)
    for finding in findings:
        if finding not in ignored:
            groups[finding.site.file, finding.symbol].append(finding)

    # All at once nearly always works. If not, halve the batch until the edit that does the harm stands alone.
    kept: list[Finding] = []
    dropped: list[OpenItem] = []
    best = Rewritten({})
    batches = [list(groups.values())] if groups else []
    while batches:
        batch = batches.pop()
        offered = [finding for group in batch for finding in group]
        result, harm = step.rewritten([*kept, *offered])
        if not harm:
            kept, best = [*kept, *offered], result
        elif len(batch) == 1:
            dropped += [OpenItem(finding, f"its rewrite was dropped, since {harm}") for finding in offered]
        else:
            batches += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
    return replace(best, left=(*best.left, *dropped))


def new_break(project: Project, before: Plugin, after: Plugin, end: Revision, known: Iterable[Finding]) -> str | None:
    """Says what an edit has broken at `end` or on the release, if anything. `known` findings are upstream's doing."""
    analyzer, release = project.analyzer, project.release
    edited = {path for path, content in after.files.items() if before.files.get(path) != content}
    explained = {(finding.site.file, finding.site.span) for finding in known}

    def breaks(plugin: Plugin, at: Revision) -> list[Finding]:
        """Not a check of the range: what a wrong edit names works at neither end."""
        if at == end:
            found = analyzer.audit(plugin, at, files=edited)
        else:
            found = analyzer.check(plugin, end, end, release=at, files=edited)
        return [each for each in found if each.is_open_break]

    def key(finding: Finding) -> tuple[str, ...]:
        return finding.site.file, finding.kind, finding.symbol  # not the scope, which a rename changes

    for at in dict.fromkeys((end, release or end)):
        found = [each for each in breaks(after, at) if at != end or (each.site.file, each.site.span) not in explained]
        surplus = Counter(map(key, found)) - Counter(map(key, breaks(before, at) if found else ()))
        for finding in found:
            if surplus[key(finding)]:
                return f"it breaks {finding.site.file} on {at.short}: {finding.message}"
    return None


@dataclass(frozen=True, slots=True)
class _Step:
    project: Project
    plugin: Plugin
    start: Revision
    end: Revision
    findings: Sequence[Finding]

    def rewritten(self, offered: Sequence[Finding]) -> tuple[Rewritten, str | None]:
        """Rewrites these, and then whatever that uncovers. Also says what is wrong with the result, if anything."""
        withheld = {each.identity for each in self.findings} - {each.identity for each in offered}
        met = {(each.identity, _line(self.plugin, each)) for each in self.findings}
        total, plugin, remaining = Rewritten({}), self.plugin, self.findings
        while offered:
            result = self._rewrite(plugin, offered)
            parts = total.edits + result.edits, total.shims + result.shims, total.left + result.left
            total = Rewritten({**total.files, **result.files}, *parts)
            if not result.files:
                break
            plugin = plugin.with_files(result.files)
            remaining = self._check(plugin, total.files)
            # On a line that was edited, a finding that we have met is the same one, and must not be rewritten twice.
            known = {identity for identity, _ in met}
            fresh = [each for each in remaining if (each.identity, _line(plugin, each)) not in met]
            offered = [each for each in fresh if each.identity not in known or not self._is_edited(plugin, each)]
            offered = [each for each in offered if each.identity not in withheld]
            met.update((each.identity, _line(plugin, each)) for each in fresh)

        return self._judged(total, plugin, remaining, withheld)

    def _judged(
        self, total: Rewritten, plugin: Plugin, remaining: Sequence[Finding], withheld: Set[object]
    ) -> tuple[Rewritten, str | None]:
        why = {item.finding.identity: item.why for item in total.left}
        uncured = {
            finding.identity: finding
            for finding in remaining
            if finding.is_open_break and finding.identity not in why and finding.identity not in withheld
            if not self._only_looks_uncured(plugin, finding)
        }
        edits = tuple(edit for edit in total.edits if edit.finding.identity not in uncured)
        for identity, finding in uncured.items():
            sites = {edit.finding.site for edit in total.edits if edit.finding.identity == identity}
            if not sites <= {edit.finding.site for edit in edits}:
                return total, f"the break remains: {finding.message}"
            why[identity] = "the edit of this line cures another break, and not this one"
        harm = new_break(self.project, self.plugin, plugin, self.end, remaining) if total.files else None
        left = tuple(OpenItem(each, why[each.identity]) for each in remaining if each.identity in why)
        return replace(total, edits=edits, left=left), harm

    def _rewrite(self, plugin: Plugin, findings: Sequence[Finding]) -> Rewritten:
        project = self.project
        return rewrites.rewrite(
            plugin,
            findings,
            upstream=project.upstream,
            analyzer=project.analyzer,
            before=self.start,
            after=self.end,
            release=project.release,
            guard=project.settings.guard,
        )

    def _check(self, plugin: Plugin, edited: Iterable[str]) -> list[Finding]:
        files = {*edited, *(each.site.file for each in self.findings)}
        release = self.project.release if any(each.on_release for each in self.findings) else None
        return list(
            filter(needs_work, self.project.analyzer.check(plugin, self.start, self.end, release=release, files=files))
        )

    def _only_looks_uncured(self, plugin: Plugin, finding: Finding) -> bool:
        """`x[0][1]` with one subscript taken off still has one, and `a = f()` does not show which result it expects."""
        subscripted = _line(plugin, finding).startswith(b"[", finding.site.span.end_column)
        reshaped = finding.kind is Kind.RETURN_SHAPE and finding.site.role is Role.CALL
        return (reshaped or (finding.kind is Kind.ATTRIBUTE_TYPE and subscripted)) and self._is_edited(plugin, finding)

    def _is_edited(self, plugin: Plugin, finding: Finding) -> bool:
        return _line(plugin, finding) not in self.plugin.files[finding.site.file].splitlines()


def _line(plugin: Plugin, finding: Finding) -> bytes:
    return b"".join(plugin.files[finding.site.file].splitlines()[finding.site.line - 1 : finding.site.line])
