"""What upstream did, as data: a check finds it, and a rewrite follows it."""

from dataclasses import dataclass

from main2main.signature import Signature


@dataclass(frozen=True, slots=True, order=True)
class Place:
    """A module, or something in it: `Place("vllm.config", "VllmConfig.device")`."""

    module: str
    name: str = ""

    @property
    def leaf(self) -> str:
        return str(self).rpartition(".")[2]

    def __str__(self) -> str:
        return f"{self.module}.{self.name}" if self.name else self.module


@dataclass(frozen=True, slots=True)
class Moved:
    """A module, symbol or member is in another place or has another name. `old` is as the plugin reaches it."""

    old: Place
    new: Place


@dataclass(frozen=True, slots=True)
class Removed:
    """Gone, with no successor known."""

    old: Place


@dataclass(frozen=True, slots=True)
class Added:
    """A constructor has begun to set an attribute."""

    constructor: Place
    name: str


@dataclass(frozen=True, slots=True)
class SignatureChanged:
    """Other parameters, or other fields. A constructor's place is `Class.__init__`, or `Class` for a dataclass.

    The signatures line up with the site: at a call they lack `self` unless the call passes it, and at a definition
    they have it.
    """

    place: Place
    old: Signature
    new: Signature


@dataclass(frozen=True, slots=True)
class BodyChanged:
    """Upstream edited a function that the plugin copied. The two places differ if it also moved."""

    old: Place
    new: Place


@dataclass(frozen=True, slots=True)
class StatementChanged:
    """Upstream edited a function of which the plugin has only the statement at the site's line."""

    place: Place


@dataclass(frozen=True, slots=True)
class TypeChanged:
    """The attribute or function at `place` holds or returns another kind of value."""

    place: Place
    old: str
    new: str


Change = Moved | Removed | Added | SignatureChanged | BodyChanged | StatementChanged | TypeChanged
