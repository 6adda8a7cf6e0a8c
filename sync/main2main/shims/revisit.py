"""Finds the ledger's open items in the code as it is now. What is not found any more is fixed."""

from collections.abc import Sequence

from main2main.errors import BadInput
from main2main.findings import Finding, Kind, Role, Severity, Site, Span
from main2main.plugin import Plugin
from main2main.project import Project
from main2main.shims.entries import Open, key
from main2main.upstream import Revision


def needs_work(finding: Finding) -> bool:
    return finding.severity is not Severity.NOTE and finding.accepted is None


def standing(project: Project, plugin: Plugin, at: Revision) -> list[Finding]:
    """What is wrong without any range, and so needs no entry: on the release alone, or in files that cannot be read."""
    return list(filter(needs_work, project.analyzer.check(plugin, at, at, release=project.release)))


def revisit(project: Project, plugin: Plugin, entries: Sequence[Open], at: Revision) -> dict[Open, list[Finding]]:
    """The findings that keep each entry open at a revision; none if it is fixed."""
    seen: dict[Open, list[Finding]] = {entry: [] for entry in entries}
    recorded = {entry.key for entry in entries}
    for entry in entries:
        if seen[entry]:
            continue
        word = entry.symbol.rpartition(".")[2].encode()
        files = {each.file for each in entries if not seen[each]}
        files.update(path for path, content in plugin.files.items() if word and word in content)
        try:
            findings = project.analyzer.check(plugin, project.upstream.resolve(entry.since), at, files=files)
        except BadInput:
            # This upstream cannot show the range, and what cannot be looked at is not fixed.
            seen[entry] = [as_finding(project, entry)]
            continue
        findings = list(filter(needs_work, findings))
        # The oldest entry comes first, so that one check usually accounts for all the later ones too.
        for other in entries:
            seen[other] = seen[other] or [finding for finding in findings if key(finding) == other.key]
        if not seen[entry]:
            seen[entry] = [each for each in findings if key(each) not in recorded and _succeeds(each, entry)]
            recorded.update(map(key, seen[entry]))
    return seen


def _succeeds(finding: Finding, entry: Open) -> bool:
    """The code or upstream has changed, and it is still broken; or the file can be read, and shows what it missed."""
    return finding.site.file == entry.file if entry.kind is Kind.UNPARSABLE else finding.symbol == entry.symbol


def as_finding(project: Project, entry: Open) -> Finding:
    site = Site(entry.file, entry.line, Span(entry.line, 0, entry.line, 0), Role.OTHER, entry.scope)
    cause = named(project, entry.upstream_commit) if entry.upstream_commit else None
    return Finding(site, entry.kind, entry.severity, entry.symbol, entry.message, cause=cause)


def named(project: Project, name: str) -> Revision:
    """A revision that the ledger names. It may have been written with another upstream."""
    try:
        return project.upstream.resolve(name)
    except BadInput:
        return Revision(name, name)
