"""What a subclass declares in its body, and that no longer goes with its base."""

from collections.abc import Iterator
from dataclasses import replace

from main2main.checks.gone import removal
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role
from main2main.index.constructors import callable_of, is_frozen
from main2main.index.definitions import Class
from main2main.uses.records import Declaration, Subclass


def check_attribute(use: Declaration, case: Case) -> Iterator[Problem]:
    """A setting for upstream to read, under a name that upstream has given up for another."""
    owner, _, name = use.term.rpartition(".")
    was, now = case.old.cls(owner), case.new.cls(owner)
    if was and now and case.old is not case.new and not case.on_release and case.new.is_traceable(now):
        before = case.old.inherited(case.old.upstream_classes(was), name)
        if before and not case.new.inherited(case.new.upstream_classes(now), name):
            yield replace(removal(Kind.OVERRIDE_ORPHANED, before.term, Role.SETTING, case), only_if_succeeded=True)


def check_fields(use: Subclass, case: Case) -> Iterator[Problem]:
    """Python refuses to make such a dataclass, so its module cannot be imported."""
    cls = case.new.cls(use.term)
    callee = callable_of(case.new, use.term) if cls and "dataclass" in cls.decorators else None
    if not (cls and callee and callee.parts[0] is cls):
        return
    bases = [each for each in callee.parts if isinstance(each, Class) and each.is_upstream]
    if bases and is_frozen(bases[0]) != is_frozen(cls):
        message = f"`{bases[0].name}` is {'' if is_frozen(bases[0]) else 'not '}frozen, unlike `{cls.name}`."
        yield Problem(Kind.ATTRIBUTE_TYPE, bases[0].term, Role.CLASS, message, "Give both the same `frozen`.")
    fields = callee.signature.positional
    optional = next((each for each in fields if not each.required), None)
    late = [each.name for each in fields[fields.index(optional) :] if each.required] if optional else []
    if optional and late and (home := case.new.inherited(bases, optional.name)):
        message = f"`{short(home.term)}` has a default, so `{late[0]}`, which comes after it, needs one."
        advice = "Declare the subclass with `kw_only=True`, or give its fields defaults."
        yield Problem(Kind.FIELD_ADDED, home.term, Role.CLASS, message, advice)
