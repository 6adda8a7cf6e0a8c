"""What a term can turn out to be at one revision."""

from dataclasses import dataclass
from typing import NamedTuple

from main2main.index.definitions import Class, Entry, Function, Module
from main2main.index.terms import Term


@dataclass(frozen=True, slots=True)
class Instance:
    of: Class


@dataclass(frozen=True, slots=True)
class Super:
    of: Class


@dataclass(frozen=True, slots=True)
class Bound:
    """A method whose first argument is already given."""

    function: Function


@dataclass(frozen=True, slots=True)
class Locals:
    of: Function


@dataclass(frozen=True, slots=True)
class Container:
    kind: str
    elements: tuple[Value, ...]
    parts: tuple[Term, ...] = ()
    """Of a tuple, each element that it declares."""


@dataclass(frozen=True, slots=True)
class Foreign:
    """From a library that we do not read: all that is known is how it was reached."""

    term: Term


Value = Module | Class | Function | Instance | Super | Bound | Locals | Container | Foreign


class Member(NamedTuple):
    """A name in the module or class that provides it."""

    term: Term
    owner: Module | Class | Function
    entry: Entry
    """Empty for a submodule, for a name that `__getattr__` serves, and for an attribute that only methods assign."""
