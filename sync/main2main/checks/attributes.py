"""An attribute or method that its object no longer has."""

from collections.abc import Iterator
from dataclasses import replace

from main2main.checks.gone import missing, removal
from main2main.checks.imports import first_missing
from main2main.checks.problem import Case, Problem
from main2main.findings import Kind, Role, Severity
from main2main.index import terms
from main2main.index.conditions import Has, Not, parts
from main2main.index.definitions import Class
from main2main.index.terms import Term
from main2main.uses.records import Access


def check(use: Access, case: Case) -> Iterator[Problem]:
    if use.stored:
        yield from _stored(use, case)
    elif (gone := missing(case, use.term, use.guard)) and not is_probed(use):
        if terms.is_static(use.term) and not (gone := first_missing(case, use.term, use.guard)):
            return
        yield removal(kind_of(case, gone), gone, Role.ATTRIBUTE, case)


def _stored(use: Access, case: Case) -> Iterator[Problem]:
    """Assigning never fails, but upstream will not see a value under a name that it has given up."""
    receiver, _, name = use.term.rpartition(".")
    if case.old is case.new or case.on_release or name not in case.history.diff.redefined:
        return
    was, now = case.old.owner(receiver), case.new.owner(receiver)
    if was and now and case.new.is_traceable(now):
        member = case.old.inherited(case.old.upstream_classes(was), name)
        if member and not case.new.inherited(case.new.upstream_classes(now), name):
            # On its own objects, or if it reads the value back, the plugin may keep it for itself.
            is_own = not now.is_upstream or name in case.catalogue.read
            problem = replace(
                removal(Kind.ATTRIBUTE_REMOVED, member.term, Role.ATTRIBUTE, case), only_if_succeeded=is_own
            )
            yield (
                problem
                if now.is_upstream or name not in case.catalogue.read
                else replace(problem, severity=Severity.DRIFT)
            )


def is_probed(use: Access) -> bool:
    """Behind a test for this attribute. Objects go by many names, but a module or class is told by its own."""
    tested = (part.term for part in parts(use.guard) if isinstance(part, Has) and Not(part) not in use.guard)
    is_static, name = terms.is_static(use.term), terms.leaf(use.term)
    return any(term == use.term if is_static and terms.is_static(term) else terms.leaf(term) == name for term in tested)


def kind_of(case: Case, gone: Term) -> Kind:
    member = case.old.find(gone)
    is_data = isinstance(member.owner, Class) and not member.entry.definitions if member else gone.count(".") > 1
    return Kind.ATTRIBUTE_REMOVED if is_data else Kind.SYMBOL_REMOVED
