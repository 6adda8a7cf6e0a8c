"""The kinds of use. Equal uses in one file are one record with several locations."""

from enum import Enum, auto
from typing import NamedTuple

from main2main.findings import Role
from main2main.index.conditions import Guard
from main2main.index.terms import Term

type Location = tuple[int, int, int, int, str]
"""A `Span`, and the scope. A bare tuple, since a plugin has a hundred thousand."""


class Reference(NamedTuple):
    """An import, or a dotted path in a string."""

    term: Term
    guard: Guard
    role: Role
    certain: bool = True
    """False for a string that only looks like a path, as a logger's name does."""


class Access(NamedTuple):
    term: Term
    guard: Guard
    stored: bool
    then: str = ""
    """The attribute that is taken from it on the spot, or `[]` or `()`."""
    altered: bool = False
    """By `+=` or `del`, which need the attribute as a read does."""


class Indexing(NamedTuple):
    """An attribute that is subscripted."""

    term: Term
    guard: Guard


class Call(NamedTuple):
    term: Term
    guard: Guard
    positional: tuple[str, ...]
    """Up to the first `*`: the last name in each argument, if it is a name or an attribute."""
    keywords: tuple[str, ...]
    complete: bool
    """No further arguments can come from `*`, `**` or the caller of a `partial`."""
    result_used: bool
    unpacked: int = 0
    """Into how many targets the result goes."""
    awaited: bool | None = False
    """None if the call is made later, or the code copes with both."""


class Unpacking(NamedTuple):
    """A value that is taken apart: `a, b, *rest = value`."""

    term: Term
    guard: Guard
    targets: int
    """Without the starred one."""
    starred: bool


class Def(NamedTuple):
    term: Term
    guard: Guard
    owner: Term
    """Its class, if it is a method."""


class Subclass(NamedTuple):
    term: Term
    guard: Guard


class Declaration(NamedTuple):
    """A name that the body of a class assigns."""

    term: Term
    guard: Guard


class AsClass(NamedTuple):
    """A base, or what `isinstance` tests for."""

    term: Term
    guard: Guard


class Style(Enum):
    REPLACE = auto()
    WRAP = auto()
    EDIT = auto()
    MOCK = auto()


class Patch(NamedTuple):
    term: Term
    """The target."""
    guard: Guard
    role: Role
    replacement: Term
    style: Style = Style.REPLACE
    must_exist: bool = False
    """The patch raises where the target is missing. A plain assignment just adds a name."""
    edited: str = ""
    """The code that a `graft` edit looks for."""
    versions: str = ""


class Registration(NamedTuple):
    """`table[Enum.KEY] = ...`"""

    term: Term
    guard: Guard
    key: Term


Use = Reference | Access | Indexing | Call | Unpacking | Def | Subclass | Declaration | AsClass | Patch | Registration


class FileUses(NamedTuple):
    uses: list[tuple[Use, list[Location]]]
    words: frozenset[str] = frozenset()
    """The strings that are identifiers: what `getattr` and its kin may be given."""
    fields: frozenset[str] = frozenset()
    """The names bound in class bodies."""
    read: frozenset[str] = frozenset()
    """The attribute names that are read, from anything but `super()`."""
    error: tuple[int, str] | None = None
    """Line and reason, if the file is not Python that we can read."""
