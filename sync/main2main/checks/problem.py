"""What every check is given, and what it answers."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

from main2main.changes import Change
from main2main.findings import Kind, Role, Severity
from main2main.index import terms
from main2main.index.definitions import Module
from main2main.index.history import History
from main2main.index.terms import Term
from main2main.index.world import World
from main2main.uses.catalogue import Catalogue
from main2main.uses.records import Location


@dataclass(frozen=True, slots=True)
class Case:
    """A check judges a use in `new`. `old` shows what the plugin was written for; in an audit the two are one."""

    old: World
    new: World
    history: History
    catalogue: Catalogue
    on_release: bool = False
    """`new` is a release that the plugin also supports, so code that merely has no effect there is in order."""

    @property
    def is_audit(self) -> bool:
        return self.history.is_point

    def is_known(self, name: str) -> bool:
        """Whether upstream may have the word anywhere. A range is about what changed, and does not look."""
        if not (self.is_audit or self.on_release):
            return True
        return name in self.catalogue.declared or name in self.history.archive.words(self.new.revision)

    def mentioning(self, name: str) -> list[Module]:
        """The modules of upstream that have the word. This looks through all of them."""
        archive = self.history.archive
        paths = (
            archive.mentions(self.history.end, name)
            if self.is_audit or self.on_release
            else archive.grep(self.history.end, name)
        )
        return [module for module in map(self.new.upstream.file, paths) if module and name in module.text]

    def at(self, world: World) -> Self:
        return replace(self, new=world)


@dataclass(frozen=True, slots=True)
class Problem:
    kind: Kind
    symbol: Term
    role: Role
    message: str
    advice: str
    old: str = ""
    new: str = ""
    change: Change | None = None
    severity: Severity = Severity.BREAK
    detail: Hashable = None
    """Tells apart the problems that one check has with one use, at whichever revision."""
    line: int = 0
    """Counted from the start of the site."""
    elsewhere: tuple[str, Location] | None = None
    """The file and place to mend, if that is not where the use is."""
    wanted: Term = terms.UNKNOWN
    """The whole path that the plugin asks for, of which `symbol` may be only the start."""
    found: Term = terms.UNKNOWN
    """Where that is now."""
    only_if_succeeded: bool = False
    """What is gone is not missed, unless it lives on under another name."""


def dotted(term: Term) -> str:
    return term.replace("/", ".")


def short(term: Term) -> str:
    """As one says it: `Class.method`, or a module's full name."""
    return terms.place(term).name or dotted(term)
