"""Any result as a flat list of remarks on lines, which is all that annotations and SARIF can hold."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

from main2main.findings import Finding, Severity
from main2main.report import wording
from main2main.report.forms import old_and_new
from main2main.report.grouping import ordered

if TYPE_CHECKING:
    from collections.abc import Sequence

    from main2main.outcome import Outcome
    from main2main.report import Basis, Survey
    from main2main.shims.ledger import Ledger
    from main2main.shims.prune import Pruned


@dataclass(frozen=True, slots=True)
class Remark:
    file: str
    line: int
    rule: str
    text: str
    severity: Severity = Severity.NOTE
    accepted: str | None = None


class RemarkFormat(ABC):
    @abstractmethod
    def render(self, remarks: Sequence[Remark], summary: str, basis: Basis) -> str: ...

    def survey(self, survey: Survey, basis: Basis) -> str:
        summary = f"{wording.title(survey, basis)}: {wording.tally(survey.findings)}."
        return self.render([_remark(finding) for finding in ordered(survey.findings)], summary, basis)

    def outcome(self, outcome: Outcome, basis: Basis) -> str:
        why = {item.finding: item.why for item in outcome.open_items}
        remarks = [_remark(finding, why[finding]) for finding in ordered(why)]
        for failure in outcome.failures:
            text = f"{wording.failing(failure)} {wording.origin(failure.cause)}\n{wording.tail(failure.output)}"
            remarks.append(Remark(basis.pin or "pyproject.toml", 1, "verify", text, Severity.BREAK))
        return self.render(remarks, " ".join([wording.status(outcome), *outcome.notices]), basis)

    def ledger(self, ledger: Ledger, basis: Basis) -> str:
        remarks = [
            Remark(
                shim.file,
                1,
                "shim",
                f"{shim.symbol} in {shim.scope or 'the module'}: {shim.reason}\nUntil: {shim.until}",
            )
            for shim in ledger.shims
        ]
        return self.render(remarks, f"{basis.package} has {wording.count(len(remarks), 'shim')}.", basis)

    def pruned(self, pruned: Pruned, basis: Basis) -> str:
        verbs = {"removed": pruned.removed, "moved": pruned.moved, "kept": pruned.kept}
        remarks = [Remark(each.file, each.line, f"shim-{verb}", each.text) for verb in verbs for each in verbs[verb]]
        return self.render(remarks, wording.pruning(pruned), basis)


def _remark(finding: Finding, why_open: str = "") -> Remark:
    cause = finding.cause
    lines = [
        ("On the release: " if finding.on_release else "") + finding.message,
        *old_and_new(finding),
        finding.advice,
        why_open and f"Not rewritten: {why_open}",
        f"Upstream: {wording.origin(cause)}" if cause else "",
    ]
    site, text = finding.site, "\n".join(filter(None, lines))
    return Remark(site.file, max(site.line, 1), finding.kind, text, finding.severity, finding.accepted)
