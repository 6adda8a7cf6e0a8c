"""A name that stays, and is another sort of thing: a function for a class, a property for a method."""

from collections.abc import Iterator
from enum import StrEnum

from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role
from main2main.index import terms
from main2main.index.definitions import Function
from main2main.index.terms import Term
from main2main.index.values import Member
from main2main.uses.records import Access, AsClass, Def, Patch


class Sort(StrEnum):
    CLASS = "a class"
    FUNCTION = "a function"
    METHOD = "a method"
    COROUTINE = "an async method"
    CLASS_METHOD = "a method that is called on the class"
    PROPERTY = "a property"
    VALUE = "a plain attribute"


_CALLED = {Sort.METHOD, Sort.COROUTINE, Sort.CLASS_METHOD}
_READ = {Sort.PROPERTY, Sort.VALUE}


def check_class(use: AsClass, case: Case) -> Iterator[Problem]:
    yield from _no_class(use.term, Role.OTHER, case)


def check_patch(use: Patch, case: Case) -> Iterator[Problem]:
    yield from _no_class(use.term.rpartition(".")[0], use.role, case)


def check_access(use: Access, case: Case) -> Iterator[Problem]:
    receiver = use.term.rpartition(".")[0]
    if terms.is_static(receiver):
        yield from _no_class(receiver, Role.ATTRIBUTE, case)
    elif not use.stored and case.old is not case.new:
        before, after = (world.find(use.term) for world in (case.old, case.new))
        if before and after and before.entry != after.entry and after.owner.is_upstream:
            was, now = _of_member(before), _of_member(after)
            if use.then == terms.CALL and was in _CALLED and now is Sort.PROPERTY:
                yield _changed(Kind.ATTRIBUTE_TYPE, after.term, Role.ATTRIBUTE, was, now, "Read it without a call.")
            elif use.then != terms.CALL and was in _READ and now in _CALLED:
                yield _changed(Kind.ATTRIBUTE_TYPE, after.term, Role.ATTRIBUTE, was, now, "Call it.")


def check_override(use: Def, case: Case) -> Iterator[Problem]:
    name = terms.leaf(use.term)
    if not use.owner or case.old is case.new:
        return
    old, new = case.old.cls(use.owner), case.new.cls(use.owner)
    before = old and case.old.method(case.old.upstream_classes(old), name)
    after = new and case.new.method(case.new.upstream_classes(new), name)
    if before and after and before is not after and new and (own := case.new.method([new], name)):
        was, now = _of_method(before), _of_method(after)
        # What can be called on the class can be called on an object too.
        if _of_method(own) is was is not now and (was, now) != (Sort.CLASS_METHOD, Sort.METHOD):
            yield _changed(Kind.OVERRIDE_SIGNATURE, before.term, Role.DEFINITION, was, now, f"Make this {now} too.")


def _no_class(term: Term, role: Role, case: Case) -> Iterator[Problem]:
    was = case.old.cls(term) if case.old is not case.new and "." in term else None
    if was and was.is_upstream and (factory := case.new.function(term)):
        made = case.new.owner(terms.step(term, terms.CALL))
        advice = f"Use the class of what it returns{f', `{terms.place(made.term)}`' if made else ''}."
        yield _changed(Kind.SYMBOL_REMOVED, factory.term, role, Sort.CLASS, Sort.FUNCTION, advice)


def _of_member(member: Member) -> Sort:
    match member.entry.definitions:
        case [(Function() as method, _), *_]:
            return _of_method(method)
    return Sort.CLASS if member.entry.definitions else Sort.VALUE


def _of_method(method: Function) -> Sort:
    if method.is_property:
        return Sort.PROPERTY
    if not {"classmethod", "staticmethod"}.isdisjoint(method.decorators):
        return Sort.CLASS_METHOD
    return Sort.COROUTINE if method.is_async else Sort.METHOD


def _changed(kind: Kind, term: Term, role: Role, was: Sort, now: Sort, advice: str) -> Problem:
    return Problem(kind, term, role, f"`{short(term)}` was {was} and is now {now}.", advice)
