"""Tells whether a name is gone: the one question behind imports, attributes, overrides and patch targets."""

import ast
import re

from main2main.changes import Removed
from main2main.checks.problem import Case, Problem, dotted, short
from main2main.findings import Kind, Role
from main2main.index import terms
from main2main.index.conditions import Guard, Has, TypeChecking, required
from main2main.index.definitions import Class, Module
from main2main.index.terms import Term
from main2main.index.values import Foreign, Instance, Member, Super, Value
from main2main.index.world import World, is_served

_EMPTY_BASES = {"ABC", "Generic", "object"}


def missing(case: Case, term: Term, guard: Guard) -> Term | None:
    """The upstream name that the last step of `term` meant and no longer finds."""
    receiver, _, name = term.rpartition(".")
    if _find(case.new, term, guard):
        return None
    owners = case.new.resolve(receiver)
    if not owners and (was := case.old.owner(receiver)) and was.is_upstream and case.new.cls(was.term):
        # The way to the object is broken, and its class may have lost this member as well.
        return missing(case, f"{was.term}.{terms.CALL}.{name}", guard)
    if not owners or not all(_is_searchable(case.new, owner) for owner in owners):
        return None
    if before := _find(case.old, term, guard):
        return before.term if before.owner.is_upstream and not _is_widened(case.new, before, owners) else None
    if name.startswith("__") or name in case.catalogue.assigned:
        return None
    # With nothing to compare with, only a scope that shows all of its names can be said to lack one.
    is_unproven = case.is_audit or case.on_release or not case.old.runs(guard)
    homes = [_closed(case, owner, name, is_unproven) for owner in owners]
    return terms.step(homes[0].term, name) if homes[0] and all(homes) else None


def is_switched_off(case: Case, guard: Guard) -> bool:
    """Behind a test for an attribute that upstream took away. One revision cannot tell that nobody else sets it."""
    return any(isinstance(test, Has) and "." in test.term and missing(case, test.term, ()) for test in required(guard))


def removal(kind: Kind, term: Term, role: Role, case: Case) -> Problem:
    owner, _, name = term.rpartition(".")
    what = f"`{dotted(owner)}` has no `{name}`" if owner else f"There is no `{dotted(term)}`"
    return Problem(
        kind,
        term,
        role,
        f"{what}." if case.is_audit or case.on_release else f"`{short(term)}` was removed.",
        "Use what upstream's own callers use in its place, or keep a copy in the plugin.",
        old=dotted(term),
        change=Removed(terms.place(term)),
    )


def _find(world: World, term: Term, guard: Guard) -> Member | None:
    member = world.find(term)
    if member and isinstance(member.owner, Module) and (bindings := member.entry.bindings):
        only_for_types = all(TypeChecking() in binding.guard for binding in bindings) and not member.entry.definitions
        if only_for_types and member.owner.is_upstream and TypeChecking() not in guard:
            name = terms.leaf(term)
            return member if is_served(member.owner, name) or world.module(f"{member.owner.term}/{name}") else None
    return member


def _is_widened(world: World, before: Member, owners: tuple[Value, ...]) -> bool:
    """The member is where it was, and the object is now only declared as one of a base class."""
    home = world.cls(before.owner.term) if world.exists(before.term) else None
    return home is not None and any(_class_of(owner) in world.classes(home)[1:] for owner in owners)


def _class_of(value: Value) -> Class | None:
    return value if isinstance(value, Class) else value.of if isinstance(value, Instance | Super) else None


def _is_searchable(world: World, owner: Value) -> bool:
    cls = _class_of(owner)
    return world.is_traceable(cls) if cls else isinstance(owner, Module)


def _closed(case: Case, owner: Value, name: str, is_unproven: bool) -> Module | Class | None:
    if isinstance(owner, Module):
        return owner if owner.is_upstream and not owner.star_imports and "globals()" not in owner.text else None
    cls = _class_of(owner)
    if cls is None or not (upstream := case.new.upstream_classes(cls)):
        return None
    for base in case.new.ancestry(cls):
        if isinstance(base, Foreign):
            if terms.leaf(base.term) not in _EMPTY_BASES:
                return None
        elif any(word in base.text for word in ("__getattr__", "setattr(self", "__dict__")) or _has_metaclass(base):
            return None
    if isinstance(owner, Super):
        return upstream[0]
    if not is_unproven or name in case.catalogue.defined or name in case.catalogue.declared:
        return None
    # A declared type is often a base of the real one, so any other class that has the name may be what is meant.
    # Of the plugin's classes upstream knows no subclass, but it may set the attribute from outside.
    sets = re.compile(rf"""\.(?<!self\.){name}\s*=[^=]|(?:setattr|register_\w+)\([^()]*["']{name}["']""").search
    return None if any(cls.is_upstream or sets(module.text) for module in case.mentioning(name)) else upstream[0]


def _has_metaclass(cls: Class) -> bool:
    return any(ast.unparse(keyword.value) != "ABCMeta" for keyword in getattr(cls.header, "keywords", ()))
