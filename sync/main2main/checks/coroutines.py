"""A function that has become async, or stopped being, for code that calls or replaces it as before."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from main2main.checks.annotations import returned
from main2main.checks.patches import definition_of
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role
from main2main.index import terms
from main2main.index.constructors import Callee
from main2main.index.definitions import Function
from main2main.index.terms import Term
from main2main.uses.records import Call, Patch, Style

_AWAITABLE = re.compile(r"(^|\| )[\w.']*(Awaitable|Coroutine|Future|Task|Any|Async(Generator|Itera|ContextManager))")


def check_call(use: Call, case: Case) -> Iterator[Problem]:
    if not (sides := _switched(use.term, case)):
        return
    before, after = sides
    patches = case.catalogue.patches.get(terms.leaf(use.term), ())
    is_replaced = any(each.style is Style.REPLACE and case.new.function(each.term) is after for each in patches)
    if use.awaited is before.is_async and not is_replaced:
        advice = "Await the call." if after.is_async else "Use the result without awaiting it."
        yield Problem(Kind.RETURN_SHAPE, before.term, Role.CALL, _message(after), advice)


def check_patch(use: Patch, case: Case) -> Iterator[Problem]:
    if use.style is Style.REPLACE and use.replacement and (sides := _switched(use.term, case)):
        (before, after), own = sides, case.new.function(use.replacement)
        # A plain function that hands on what the original returns hands on a coroutine just as well.
        if own and not own.is_upstream and own.is_async is before.is_async and (own.is_async or _alike(own, before)):
            problem = Problem(Kind.PATCH_SIGNATURE, before.term, Role.DEFINITION, _message(after), "Do the same here.")
            yield replace(problem, elsewhere=definition_of(own, case))


def _switched(term: Term, case: Case) -> tuple[Function, Function] | None:
    """The function before and after, if only one of the two gives something to await."""
    after = case.new.function(term) if case.old is not case.new else None
    before = case.old.function(term) if after and after.is_upstream else None
    if not (before and after) or before.is_async is after.is_async:
        return None
    if not all(Callee((each,), bound=False).is_plain for each in (before, after)):
        return None
    old, new = (ast.unparse(each.returns) if each.returns else "" for each in (before, after))
    is_sure = after.is_async or (not _AWAITABLE.search(new) and (new == old != "" or _alike(after, before)))
    return (before, after) if is_sure else None


def _alike(function: Function, other: Function) -> bool:
    """It returns nothing that the other does not."""
    return set(map(ast.dump, returned(function.node))) <= set(map(ast.dump, returned(other.node)))


def _message(function: Function) -> str:
    return f"`{short(function.term)}` is {'now' if function.is_async else 'no longer'} async."
