"""A function that returns another shape than its callers take apart, or than its overrides give."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from main2main.changes import TypeChanged
from main2main.checks.annotations import NONE, Shapes, differ, result, returned
from main2main.checks.overrides import overridden
from main2main.checks.patches import definition_of
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role, Severity
from main2main.index import terms
from main2main.index.definitions import Function
from main2main.index.terms import Term
from main2main.index.world import World
from main2main.uses.records import Call, Def, Patch, Style


def check_call(use: Call, case: Case) -> Iterator[Problem]:
    after = case.new.function(use.term) if use.result_used and case.old is not case.new else None
    if after and after.is_upstream and (before := case.old.function(use.term)) and before is not after:
        old, new = result(before, case.old), result(after, case.new)
        if differ(old, new) and f"tuple of {use.unpacked}" not in new:
            problem = _reshaped(before, after, Role.CALL, "Take the result apart in its new form.")
            # A tuple that is kept whole may only be iterated over.
            is_whole = not use.unpacked and all(any("tuple of" in shape for shape in each) for each in (old, new))
            yield replace(problem, severity=Severity.DRIFT) if is_whole else problem


def check_override(use: Def, case: Case) -> Iterator[Problem]:
    if case.old is not case.new:
        yield from _stand_in(use.term, overridden(case.old, use), overridden(case.new, use), case)


def check_patch(use: Patch, case: Case) -> Iterator[Problem]:
    if use.style is Style.REPLACE and (own := case.new.function(use.replacement)) and not own.is_upstream:
        for problem in _stand_in(own.term, case.old.function(use.term), case.new.function(use.term), case):
            yield replace(problem, elsewhere=definition_of(own, case))


def _stand_in(term: Term, before: Function | None, after: Function | None, case: Case) -> Iterator[Problem]:
    if before and after and before is not after and not case.on_release and (own := case.new.function(term)):
        old, new = result(before, case.old), result(after, case.new)
        if new != NONE and differ(old, new) and differ(mine := _returned(own, case.new), new) and mine & old:
            yield _reshaped(before, after, Role.DEFINITION, "Return what upstream's callers now expect.")


def _reshaped(before: Function, after: Function, role: Role, advice: str) -> Problem:
    old, new = _spelt(before), _spelt(after)
    change = TypeChanged(terms.place(after.term), old, new)
    message = f"`{short(before.term)}` returns another shape."
    return Problem(Kind.RETURN_SHAPE, before.term, role, message, advice, f"-> {old}", f"-> {new}", change)


def _spelt(function: Function) -> str:
    """Without an annotation, a shape is known only if it is a tuple's."""
    if function.returns:
        return ast.unparse(function.returns)
    return f"tuple[{', '.join('Any' for _ in getattr(next(returned(function.node)), 'elts', ()))}]"


def _returned(own: Function, world: World) -> Shapes:
    values = list(returned(own.node))
    if any(ast.unparse(value).startswith(f"super().{own.name}(") for value in values):
        return set()
    if own.returns:
        return result(own, world)
    return {f"tuple of {len(value.elts)}" for value in values if isinstance(value, ast.Tuple)} if values else NONE
