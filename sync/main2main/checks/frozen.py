"""An assignment to an attribute of an object that takes none: a frozen dataclass or struct, or a named tuple."""

from collections.abc import Iterator

from main2main.checks.problem import Case, Problem
from main2main.findings import Kind, Role
from main2main.index import terms
from main2main.index.conditions import Tried
from main2main.index.constructors import is_immutable
from main2main.index.definitions import Class
from main2main.index.values import Instance, Value
from main2main.index.world import World
from main2main.uses.records import Access, Patch


def check_access(use: Access, case: Case) -> Iterator[Problem]:
    if use.stored or use.altered:
        yield from _refused(use, Role.ATTRIBUTE, case)


def check_patch(use: Patch, case: Case) -> Iterator[Problem]:
    """Of an object that a module holds."""
    yield from _refused(use, use.role, case)


def _refused(use: Access | Patch, role: Role, case: Case) -> Iterator[Problem]:
    receiver, _, name = use.term.rpartition(".")
    if Tried("AttributeError") in use.guard or "__setattr__" in case.catalogue.patches:
        return
    refusers = [_refuser(each, name, case.new) for each in case.new.resolve(receiver)]
    if refusers and all(refusers) and (cls := refusers[0]):
        message = f"`{cls.name}` is frozen, so `{name}` cannot be assigned."
        advice = "Give the value to its constructor, or make a changed copy."
        yield Problem(Kind.ATTRIBUTE_REMOVED, terms.step(cls.term, name), role, message, advice)


def _refuser(value: Value, name: str, world: World) -> Class | None:
    """Upstream's frozen class. On an object of a plain subclass, it refuses only its own fields."""
    classes = world.classes(value.of) if isinstance(value, Instance) else []
    frozen = [each for each in classes if each.is_upstream and is_immutable(each)]
    if not frozen or any(each.get("__setattr__") for each in classes):
        return None
    return next((each for each in frozen if each is classes[0] or each.get(name)), None)
