"""A patch as it was declared, and the record of how it stands."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import count
from typing import Any

from graft.targets import Target


class Action(StrEnum):
    REPLACE = "replace"
    WRAP = "wrap"
    EDIT = "edit"


class State(StrEnum):
    PENDING = "pending"
    APPLIED = "applied"
    SKIPPED = "skipped"
    FAILED = "failed"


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
