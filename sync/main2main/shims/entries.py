"""The ledger's entries besides shims. Their fields are its format."""

from dataclasses import dataclass, field

from main2main.findings import Finding, Kind, Severity
from main2main.outcome import OpenItem
from main2main.upstream import Revision


@dataclass(frozen=True, slots=True)
class Open:
    """A finding that the pin has passed."""

    file: str
    scope: str
    kind: Kind
    symbol: str
    severity: Severity
    since: str
    """A revision at which the place still worked. One revision alone does not show, say, an orphaned override."""
    upstream_commit: str = ""
    line: int = field(default=1, compare=False)
    message: str = field(default="", compare=False)
    why: str = field(default="", compare=False)

    @classmethod
    def of(cls, item: OpenItem, since: Revision) -> Open:
        finding, site = item.finding, item.finding.site
        what = site.file, site.scope, finding.kind, finding.symbol, finding.severity
        return cls(*what, since.id, key(finding)[-1], site.line, finding.message, item.why)

    @property
    def identity(self) -> tuple[str, str, str, str]:
        return self.file, self.scope, self.kind, self.symbol

    @property
    def key(self) -> tuple[str, ...]:
        return *self.identity, self.upstream_commit


def key(finding: Finding) -> tuple[str, ...]:
    """Two commits may change one place, and then it has two items."""
    return *finding.identity, finding.cause.id if finding.cause else ""


@dataclass(frozen=True, slots=True)
class Failing:
    """`--verify` has failed since this upstream commit, and the pin has passed it."""

    upstream_commit: str

    def as_open(self, file: str) -> Open:
        message = f"Verification fails since {self.upstream_commit}; a `sync --verify` that passes closes this."
        return Open(file, "", Kind.BEHAVIOUR, "", Severity.BREAK, "", self.upstream_commit, message=message)


@dataclass(frozen=True, slots=True)
class Adapted:
    """How far the code has come, where the pin cannot say so: it is read-only, or `--from` overrules it."""

    upstream_commit: str
