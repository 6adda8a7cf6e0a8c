"""Results as people and programs read them: one module a format, each with one function for each kind of result."""

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, cast

from main2main.findings import Finding
from main2main.upstream import Revision

if TYPE_CHECKING:
    from main2main.outcome import Outcome
    from main2main.shims.ledger import Ledger
    from main2main.shims.prune import Pruned


@dataclass(frozen=True, slots=True)
class Basis:
    """What a result rests on. Pin and release are often detected, so every report names them."""

    package: str
    pin: str | None
    """As `--pin` takes it. None if the run used no pin."""
    release: Revision | None
    folder: str = ""
    """What goes before a finding's path to make it relative to the repository, as a forge wants it."""


@dataclass(frozen=True, slots=True)
class Survey:
    """What `check` found in a range, or `audit` at one revision."""

    findings: tuple[Finding, ...]
    start: Revision | None
    end: Revision

    @property
    def clean(self) -> bool:
        return not any(finding.is_open_break for finding in self.findings)


class Format(Protocol):
    def survey(self, survey: Survey, basis: Basis) -> str: ...
    def outcome(self, outcome: Outcome, basis: Basis) -> str: ...
    def ledger(self, ledger: Ledger, basis: Basis) -> str: ...
    def pruned(self, pruned: Pruned, basis: Basis) -> str: ...


def in_format(name: str) -> Format:
    """A format is a module with those functions, or the module's `FORMAT`."""
    module = importlib.import_module(f"{__name__}.{name}")
    return cast(Format, getattr(module, "FORMAT", module))
