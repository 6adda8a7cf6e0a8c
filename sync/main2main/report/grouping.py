"""The order in which every format tells its findings: by cause, breaks first."""

from collections.abc import Iterable
from dataclasses import dataclass

from main2main.findings import Finding, Severity
from main2main.upstream import Revision

_SEVERITIES = list(Severity)


@dataclass(frozen=True, slots=True)
class Group:
    cause: Revision | None
    on_release: bool
    problems: list[list[Finding]]
    """Each holds the findings that differ only in their place."""


def grouped(findings: Iterable[Finding]) -> list[Group]:
    causes: dict[tuple[Revision | None, bool], dict[object, list[Finding]]] = {}
    for each in sorted(findings, key=_urgency):
        problem = each.severity, each.kind, each.message, each.advice, each.old, each.new, each.accepted
        causes.setdefault((each.cause, each.on_release), {}).setdefault(problem, []).append(each)
    return [Group(*cause, list(problems.values())) for cause, problems in causes.items()]


def ordered(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for group in grouped(findings) for problem in group.problems for finding in problem]


def _urgency(finding: Finding) -> tuple[bool, int, str, int, str, str]:
    site, severity = finding.site, _SEVERITIES.index(finding.severity)
    return finding.accepted is not None, severity, site.file, site.line, finding.kind, finding.symbol
