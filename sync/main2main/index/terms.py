"""A term says how code reaches a value, without saying what the value is at any revision.

It is a module, written with slashes, and then steps. `self.config.size` in a method of `Runner` is
`vllm/runner.Runner.().config.size`. A value of unknown origin starts at the name of its variable: `?config.size`.
A variable that is unpacked or entered keeps its name for a guess, as a step that changes nothing: `_, spec = f()` makes
it `vllm/a.f.().<1of2>.?spec`.
Terms are strings because a plugin has tens of thousands, and they are hashed, compared and cached.
"""

import re

from main2main.changes import Place
from main2main.upstream import PACKAGE

type Term = str

UNKNOWN = ""
CALL = "()"
ITEM = "[]"
SLICE = "[:]"
EACH = "<each>"
ENTERED = "<entered>"
SUPER = "<super>"
LOCALS = "<locals>"
HOST = "<host>"
"""The `self` of a free function: an instance of the class that it is patched into."""
LIST, TUPLE, DICT, MANAGER = "<list>", "<tuple>", "<dict>", "<manager>"
"""A container of what comes before."""
NONE = "builtins.None"
OPERATORS = f"torch.ops.{PACKAGE}"

POSITION = re.compile(r"[<[](-?\d+)(?:of(\d+))?[]>]")
"""A step to one element: `[1]` by a subscript, and `<1of2>` by unpacking, or `<1>` if a star leaves the length open."""

_TAKING_OUT = re.compile(rf"(\.({POSITION.pattern}|{ENTERED}|\[:]|\?\w+))+$")
_LONGEST = 400
"""`x = x.next` a thousand times over must not make terms, and the recursion that resolves them, grow with it."""


def step(term: Term, name: str) -> Term:
    return f"{term}.{name}" if 0 < len(term) < _LONGEST else UNKNOWN


def spelt(term: Term, text: str) -> Term:
    """An attribute that a string names, as in `getattr`. The string may be anything."""
    return step(term, text) if text.isidentifier() else UNKNOWN


def tuple_of(elements: list[Term]) -> Term:
    """The elements are packed into the start of the term, one level deep."""
    packed = (each.replace(".", ",") if each and "|" not in each else "?" for each in elements)
    return f"{'|'.join(['?', *packed])}.{TUPLE}"


def packed_in(term: Term) -> tuple[Term, ...]:
    return tuple(term.replace(",", ".").split("|")[1:]) if "." not in term else ()


def source(term: Term) -> str:
    """The attribute or function that gives a value, or the whole that it is taken out of."""
    return leaf(_TAKING_OUT.sub("", term).removesuffix(f".{CALL}"))


def of_module(name: str) -> Term:
    return name.replace(".", "/")


def of_place(place: Place) -> Term:
    return step(of_module(place.module), place.name) if place.name else of_module(place.module)


def place(term: Term) -> Place:
    module, _, name = term.partition(".")
    return Place(module.replace("/", "."), name)


def leaf(term: Term) -> str:
    return term.rpartition(".")[2].removeprefix("?")


def package(term: Term) -> str:
    return term.partition(".")[0].partition("/")[0]


def is_upstream(term: Term) -> bool:
    return package(term) == PACKAGE


def is_static(term: Term) -> bool:
    """Reached by imports and dots alone."""
    return bool(term) and not any(mark in term for mark in "?([<")
