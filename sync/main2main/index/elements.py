"""What comes out of a value when it is unpacked, indexed, sliced or entered."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from main2main.index import terms
from main2main.index.constructors import tuple_fields
from main2main.index.values import Container, Instance, Value

if TYPE_CHECKING:
    from main2main.index.world import World

_RETURNS_SELF = re.compile(r"\breturn self\s*(#|$)|-> (\w+\.)?Self\b", re.MULTILINE)


def entered(world: World, manager: Value) -> Iterable[Value]:
    if isinstance(manager, Container):  # What `contextmanager` wraps is declared as an iterator.
        return manager.elements
    classes = world.classes(manager.of) if isinstance(manager, Instance) else []
    method = world.method(classes, "__enter__") or world.method(classes, "__aenter__")
    if method is None:
        return ()
    return (manager,) if _RETURNS_SELF.search(method.text) else world.all(method.results)


def positions(world: World, value: Value) -> list[terms.Term]:
    """The elements of a tuple whose length is declared."""
    if isinstance(value, Instance):
        return [f"{value.of.term}.{terms.CALL}.{name}" for name in tuple_fields(world, value.of)]
    return list(value.parts) if isinstance(value, Container) else []


def element(world: World, parts: list[terms.Term], index: int, size: int | None) -> Iterable[Value]:
    """Nothing, if the code expects another length: that is one finding, and not one for each element."""
    fits = size in (None, len(parts)) and -len(parts) <= index < len(parts)
    return world.all([parts[index]]) if fits else ()
