"""A patch as it was declared, and the record of how it stands."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import count
from typing import Any, Required, Self, TypedDict

from graft.errors import Refusal
from graft.targets import MISSING, Target


class Action(StrEnum):
    REPLACE = "replace"
    WRAP = "wrap"
    EDIT = "edit"


class State(StrEnum):
    PENDING = "pending"
    APPLIED = "applied"
    SKIPPED = "skipped"
    FAILED = "failed"


class Terms(TypedDict, total=False):
    """What every declaration says besides its target."""

    why: Required[str]
    """The reason for the patch."""
    versions: str | Mapping[str, str] | None
    """A PEP 440 specifier on upstream, or one for each of several distributions."""
    when: Callable[[], object] | None
    """A further condition, asked once the target's module is imported."""
    until: str | None
    """What retires the patch, such as the URL of an upstream issue."""


@dataclass(frozen=True, eq=False)
class Patch:
    action: Action
    target: Target
    payload: Any
    """The replacement or the wrapper, a `Target` that names one, or an `Edit`."""
    why: str
    versions: Mapping[str, str]
    when: Callable[[], object] | None
    until: str | None
    module: str
    """The module that declares the patch."""
    declared: str
    """Where it does so, as `file:line`."""
    order: int = field(default_factory=count().__next__)

    @classmethod
    def declare(cls, action: Action, target: str, terms: Terms, upstream: str, module: str, place: str) -> Self:
        """A patch with its terms checked, and as yet no payload."""
        if unknown := [key for key in terms if key not in Terms.__annotations__]:
            raise TypeError(f"{action}() takes no {unknown[0]!r}")
        if "why" not in terms:
            raise TypeError(f"{action}() needs `why`, the reason for the patch")
        why, when, wanted = terms["why"], terms.get("when"), terms.get("versions") or {}
        versions = dict(wanted) if isinstance(wanted, Mapping) else {upstream: wanted}
        if not (isinstance(why, str) and why.strip()):
            raise Refusal("`why` is empty, or is not a string")
        if not all(isinstance(specifier, str) for specifier in versions.values()):
            raise Refusal("`versions` must be a specifier such as '>=0.33', or a mapping of them")
        if not (when is None or callable(when)):
            raise Refusal("`when` must be a function, such as `lambda: ...`")
        return cls(action, Target.parse(target), MISSING, why, versions, when, terms.get("until"), module, place)

    def is_wanted(self) -> bool:
        return self.when is None or bool(self.when())

    def load(self) -> Any:
        return self.payload.load() if isinstance(self.payload, Target) else self.payload


@dataclass(frozen=True)
class Status:
    registry: str
    target: str
    action: str
    state: State
    reason: str
    """Why the patch is in this state; empty once it is applied."""
    why: str
    versions: Mapping[str, str]
    until: str | None
    declared: str
