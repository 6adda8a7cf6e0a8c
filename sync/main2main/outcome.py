"""What a sync did. Rewrites and steps fill these in; reports and the bot read them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from main2main.findings import Finding
from main2main.upstream import Revision


@dataclass(frozen=True, slots=True)
class Edit:
    finding: Finding
    description: str
    """What was done, in a few words."""


@dataclass(frozen=True, slots=True)
class Shim:
    """Code that is there only because two supported revisions differ."""

    file: str
    scope: str
    symbol: str
    upstream_commit: str
    reason: str
    until: str
    """When it can go."""


@dataclass(frozen=True, slots=True)
class OpenItem:
    finding: Finding
    why: str
    """Why it was left for a person."""


@dataclass(frozen=True, slots=True)
class Rewritten:
    files: Mapping[str, bytes]
    """The new content of the files that changed."""
    edits: tuple[Edit, ...] = ()
    shims: tuple[Shim, ...] = ()
    left: tuple[OpenItem, ...] = ()


class Verified(StrEnum):
    NOT_RUN = "not run"
    PASSED = "passed"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Step:
    start: Revision
    end: Revision
    upstream_commits: int
    edits: tuple[Edit, ...] = ()
    shims: tuple[Shim, ...] = ()
    fixed: tuple[Finding, ...] = ()
    """Closed by `--fixer`."""
    verified: Verified = Verified.NOT_RUN
    commit: str | None = None
    """In the plugin's repository. None in a dry run."""


@dataclass(frozen=True, slots=True)
class Failure:
    """The upstream commit at which `--verify` starts to fail."""

    cause: Revision
    output: str
    """The end of what the command printed. Empty if an earlier run saw the failure and this one did not try."""
    already: bool = False
    """It fails before any step, and `cause` is the pin."""


@dataclass(frozen=True, slots=True)
class Outcome:
    start: Revision
    target: Revision
    reached: Revision
    release: Revision | None = None
    steps: tuple[Step, ...] = ()
    open_items: tuple[OpenItem, ...] = ()
    """Breaks and drift, also those that earlier runs left."""
    verify_command: str | None = None
    failures: tuple[Failure, ...] = ()
    diff: str = ""
    """Of a dry run."""
    notices: tuple[str, ...] = ()
    """What else the user should know, a sentence each: a fixer's work that was dropped, a killed run cleaned up."""

    @property
    def clean(self) -> bool:
        return not self.failures and not any(item.finding.is_open_break for item in self.open_items)
