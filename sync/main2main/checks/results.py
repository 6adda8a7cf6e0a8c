"""A function that returns another shape than its callers take apart, or than its overrides give."""

import ast
from collections.abc import Iterator

from main2main.changes import TypeChanged
from main2main.checks.annotations import NONE, Annotations, Shapes, differ
from main2main.checks.overrides import overridden
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role
from main2main.index import terms
from main2main.index.definitions import Function
from main2main.index.world import World
from main2main.uses.records import Call, Def


def check_call(use: Call, case: Case) -> Iterator[Problem]:
    after = case.new.function(use.term) if use.result_used and case.old is not case.new else None
    if after and after.is_upstream and (before := case.old.function(use.term)) and before is not after:
        old, new = Annotations(before, case.old).result, Annotations(after, case.new).result
        if differ(old, new) and f"tuple of {use.unpacked}" not in new:
            yield _reshaped(before, after, Role.CALL, "Take the result apart in its new form.")


def check_override(use: Def, case: Case) -> Iterator[Problem]:
    if case.old is case.new or case.on_release:
        return
    before, after = overridden(case.old, use), overridden(case.new, use)
    if before and after and before is not after and (own := case.new.function(use.term)):
        old, new = Annotations(before, case.old).result, Annotations(after, case.new).result
        if new != NONE and differ(old, new) and differ(mine := _returned(own, case.new), new) and mine & old:
            yield _reshaped(before, after, Role.DEFINITION, "Return what upstream's callers now expect.")


def _reshaped(before: Function, after: Function, role: Role, advice: str) -> Problem:
    old, new = (ast.unparse(function.returns or ast.Constant(None)) for function in (before, after))
    change = TypeChanged(terms.place(after.term), old, new)
    message = f"`{short(before.term)}` returns another shape."
    return Problem(Kind.RETURN_SHAPE, before.term, role, message, advice, f"-> {old}", f"-> {new}", change)


def _returned(own: Function, world: World) -> Shapes:
    values = [node.value for node in ast.walk(own.node) if isinstance(node, ast.Return) and node.value]
    if any(ast.unparse(value).startswith(f"super().{own.name}(") for value in values):
        return set()
    if own.returns:
        return Annotations(own, world).result
    return {f"tuple of {len(value.elts)}" for value in values if isinstance(value, ast.Tuple)} if values else NONE
