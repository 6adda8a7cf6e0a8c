"""An attribute or method that its object no longer has."""

import re
from collections.abc import Iterator
from dataclasses import replace

from main2main.changes import Moved
from main2main.checks.gone import missing, removal
from main2main.checks.imports import first_missing
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role, Severity
from main2main.index import terms
from main2main.index.conditions import Has, Not, Tried, parts
from main2main.index.definitions import Class, Function
from main2main.index.terms import Term
from main2main.uses.records import Access


def check(use: Access, case: Case) -> Iterator[Problem]:
    if use.stored:
        yield from _stored(use, case)
        yield from _read_only(use, case)
    elif (gone := missing(case, use.term, use.guard)) and not is_probed(use):
        receiver, _, name = use.term.rpartition(".")
        if (owner := case.new.owner(receiver)) and is_set_by_patch(name, owner, case):
            return
        if terms.is_static(use.term) and not (gone := first_missing(case, use.term, use.guard)):
            return
        yield removal(kind_of(case, gone), gone, Role.ATTRIBUTE, case)
    elif (gone := _withdrawn(use, case)) and _is_only_updated(use, case) and not is_probed(use):
        yield removal(Kind.ATTRIBUTE_REMOVED, gone, Role.ATTRIBUTE, case)


def is_set_by_patch(name: str, cls: Class, case: Case) -> bool:
    """A function that the plugin patches into the class assigns it."""
    selves = (term.rpartition(".")[0] for term in case.catalogue.stores.get(name, ()) if terms.HOST in term)
    patched = (each.partition(f".{terms.HOST}")[0] for each in selves if case.new.owner(each) in case.new.classes(cls))
    return any(_gives_first_value(setter, name) for setter in map(case.new.function, patched) if setter)


def _gives_first_value(function: Function, name: str) -> bool:
    """It assigns the attribute before it reads it."""
    first = re.search(rf"self\.{name}\b((?:\s*(?::.*)?=[^=]|,.* = )(?!.*self\.{name}\b))?", function.body)
    return first is None or bool(first[1])


def _withdrawn(use: Access, case: Case) -> Term | None:
    """The member that upstream's classes no longer give the object, whatever the plugin's do."""
    receiver, _, name = use.term.rpartition(".")
    if case.old is case.new or case.on_release or name not in case.history.diff.redefined:
        return None
    was, now = case.old.owner(receiver), case.new.owner(receiver)
    if not (was and now and case.new.is_traceable(now)) or case.new.inherited(case.new.upstream_classes(now), name):
        return None
    member = case.old.inherited(case.old.upstream_classes(was), name)
    return member.term if member else None


def _is_only_updated(use: Access, case: Case) -> bool:
    """The plugin assigns it too, but always after reading it: the first value was upstream's to give."""
    receiver, _, name = use.term.rpartition(".")
    classes = case.new.classes(owner) if (owner := case.new.owner(receiver)) else []
    storers = [each for cls in classes for each in cls.storers.get(name, ())]
    is_given = any(cls.get(name) for cls in classes) or any(_gives_first_value(each, name) for each in storers)
    return bool(storers) and not is_given


def _stored(use: Access, case: Case) -> Iterator[Problem]:
    """Assigning never fails, but upstream will not see a value under a name that it has given up."""
    if gone := _withdrawn(use, case):
        receiver, _, name = use.term.rpartition(".")
        is_own, is_read = not getattr(case.new.owner(receiver), "is_upstream", True), name in case.catalogue.read
        # On its own objects, or if it reads the value back, the plugin may keep it for itself.
        problem = replace(
            removal(Kind.ATTRIBUTE_REMOVED, gone, Role.ATTRIBUTE, case), only_if_succeeded=is_own or is_read
        )
        yield replace(problem, severity=Severity.DRIFT) if is_own and is_read else problem


def _read_only(use: Access, case: Case) -> Iterator[Problem]:
    receiver, _, name = use.term.rpartition(".")
    if not case.is_audit and name not in case.history.diff.redefined:
        return
    owner = case.new.owner(receiver)
    classes = case.new.classes(owner) if owner else []
    getter = case.new.method(classes, name)
    if not getter or not getter.is_upstream or "property" not in getter.decorators or is_probed(use):
        return
    may_be_own = name in case.catalogue.declared and classes[0].is_upstream  # The object may be of a subclass.
    if not may_be_own and not any(f"@{name}.setter" in cls.text for cls in classes):
        message = f"`{short(getter.term)}` is a property that cannot be assigned."
        problem = Problem(Kind.ATTRIBUTE_REMOVED, getter.term, Role.ATTRIBUTE, message, "Set what it is computed from.")
        if re.search(rf"self\._{name}\b", getter.body) and (store := case.new.inherited(classes, f"_{name}")):
            change = Moved(terms.place(getter.term), terms.place(store.term))
            problem = replace(problem, kind=Kind.ATTRIBUTE_RENAMED, advice=f"Assign `_{name}`.", change=change)
        yield problem


def is_probed(use: Access) -> bool:
    """Behind a test for this attribute. Objects go by many names, but a module or class is told by its own."""
    if Tried("AttributeError") in use.guard and not terms.is_static(use.term):
        return True
    tested = (part.term for part in parts(use.guard) if isinstance(part, Has) and Not(part) not in use.guard)
    is_static, name = terms.is_static(use.term), terms.leaf(use.term)
    return any(term == use.term if is_static and terms.is_static(term) else terms.leaf(term) == name for term in tested)


def kind_of(case: Case, gone: Term) -> Kind:
    member = case.old.find(gone)
    is_data = isinstance(member.owner, Class) and not member.entry.definitions if member else gone.count(".") > 1
    return Kind.ATTRIBUTE_REMOVED if is_data else Kind.SYMBOL_REMOVED
