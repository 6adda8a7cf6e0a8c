"""The order in which every format tells findings and edits: by cause, breaks first."""

from collections.abc import Iterable
from dataclasses import dataclass

from main2main.findings import Finding, Severity
from main2main.outcome import Edit, Step
from main2main.upstream import Revision

_SEVERITIES = list(Severity)
_MOST_LINES = 5


@dataclass(frozen=True, slots=True)
class Group:
    cause: Revision | None
    on_release: bool
    problems: list[list[Finding]]
    """Each holds the findings that differ only in their place."""


def grouped(findings: Iterable[Finding]) -> list[Group]:
    causes: dict[tuple[Revision | None, bool], dict[object, list[Finding]]] = {}
    given = list(findings)
    order = list(dict.fromkeys(each.cause for each in given))  # Findings come in upstream's order.
    for each in sorted(given, key=lambda finding: _urgency(finding, order)):
        problem = each.severity, each.kind, each.message, each.advice, each.old, each.new, each.accepted
        causes.setdefault((each.cause, each.on_release), {}).setdefault(problem, []).append(each)
    return [Group(*cause, list(problems.values())) for cause, problems in causes.items()]


def ordered(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for group in grouped(findings) for problem in group.problems for finding in problem]


def edits_by_cause(steps: Iterable[Step]) -> dict[Revision | None, list[tuple[str, str]]]:
    """Places and what was done there. The same edit on many lines of a file is told once."""
    causes: dict[Revision | None, dict[tuple[str, str], set[int]]] = {}
    for step in steps:
        for edit in (*step.edits, *(Edit(finding, f"by the fixer: {finding.message}") for finding in step.fixed)):
            site = edit.finding.site
            causes.setdefault(edit.finding.cause, {}).setdefault((site.file, edit.description), set()).add(site.line)
    return {
        cause: [_row(*row) for row in sorted((file, sorted(lines), what) for (file, what), lines in edits.items())]
        for cause, edits in causes.items()
    }


def _row(file: str, lines: list[int], description: str) -> tuple[str, str]:
    more = f" and {len(lines) - _MOST_LINES} more" if len(lines) > _MOST_LINES else ""
    return f"{file}:{', '.join(map(str, lines[:_MOST_LINES]))}{more}", description


def _urgency(finding: Finding, order: list[Revision | None]) -> tuple[bool, int, int, str, int, str, str]:
    site, severity, cause = finding.site, _SEVERITIES.index(finding.severity), order.index(finding.cause)
    return finding.accepted is not None, severity, cause, site.file, site.line, finding.kind, finding.symbol
