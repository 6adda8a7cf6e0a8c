"""A function that returns another shape than its callers take apart, or than its overrides give."""

import ast
from collections.abc import Iterator

from main2main.changes import TypeChanged
from main2main.checks.overrides import overridden
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role
from main2main.index import terms
from main2main.index.definitions import Function
from main2main.index.values import Foreign
from main2main.index.world import World
from main2main.uses.records import Call, Def

Shapes = set[str]
"""What a type allows, as far as unpacking, indexing, iterating and arithmetic can tell. Empty, if it may be any."""

_SEQUENCES = {"list", "List", "Sequence", "Iterable", "Iterator", "set"}
_SCALARS = {"int", "float", "bool", "str", "bytes"}
_LIBRARIES = {"torch", "numpy", "transformers"}
_NONE = {"None"}


def check_call(use: Call, case: Case) -> Iterator[Problem]:
    after = case.new.function(use.term) if use.result_used and case.old is not case.new else None
    if after and after.is_upstream and (before := case.old.function(use.term)) and before is not after:
        old, new = _declared(before, case.old), _declared(after, case.new)
        if _differ(old, new) and f"tuple of {use.unpacked}" not in new:
            yield _reshaped(before, after, Role.CALL, "Take the result apart in its new form.")


def check_override(use: Def, case: Case) -> Iterator[Problem]:
    if case.old is case.new or case.on_release:
        return
    before, after = overridden(case.old, use), overridden(case.new, use)
    if before and after and before is not after and (own := case.new.function(use.term)):
        old, new = _declared(before, case.old), _declared(after, case.new)
        if new != _NONE and _differ(old, new) and _differ(mine := _returned(own, case.new), new) and mine & old:
            yield _reshaped(before, after, Role.DEFINITION, "Return what upstream's callers now expect.")


def _reshaped(before: Function, after: Function, role: Role, advice: str) -> Problem:
    old, new = (ast.unparse(function.returns or ast.Constant(None)) for function in (before, after))
    change = TypeChanged(terms.place(after.term), old, new)
    message = f"`{short(before.term)}` returns another shape."
    return Problem(Kind.RETURN_SHAPE, before.term, role, message, advice, f"-> {old}", f"-> {new}", change)


def _differ(old: Shapes, new: Shapes) -> bool:
    if len(old) > 1 and len(new) > 1:
        old, new = old - _NONE, new - _NONE
    sizes = [{shape for shape in shapes if shape.startswith("tuple of")} for shapes in (old, new)]
    return not sizes[0] & sizes[1] if all(sizes) else bool(old and new) and not old & new


def _returned(own: Function, world: World) -> Shapes:
    values = [node.value for node in ast.walk(own.node) if isinstance(node, ast.Return) and node.value]
    if any(ast.unparse(value).startswith(f"super().{own.name}(") for value in values):
        return set()
    if own.returns:
        return _declared(own, world)
    return {f"tuple of {len(value.elts)}" for value in values if isinstance(value, ast.Tuple)} if values else _NONE


def _declared(function: Function, world: World) -> Shapes:
    def shapes(annotation: ast.expr | None) -> Shapes:
        match annotation:
            case ast.Constant(None):
                return _NONE
            case ast.BinOp(left, ast.BitOr(), right):
                return shapes(left) and shapes(right) and shapes(left) | shapes(right)
            case ast.Subscript(ast.Name("Optional"), inner):
                return shapes(inner) and shapes(inner) | _NONE
            case ast.Subscript(ast.Name("tuple" | "Tuple"), ast.Tuple([element, ast.Constant(rest)])) if rest is ...:
                return {f"sequence of {shape}" for shape in shapes(element)}
            case ast.Subscript(ast.Name("tuple" | "Tuple"), ast.Tuple(elements)):
                alike = set.intersection(*map(shapes, elements)) if elements else set()
                return {f"tuple of {len(elements)}", *(f"sequence of {shape}" for shape in alike)}
            case ast.Subscript(ast.Name(name), element) if name in _SEQUENCES:
                return {f"sequence of {shape}" for shape in shapes(element)}
            case ast.Subscript(ast.Name("dict" | "Dict" | "Mapping")):
                return {"mapping"}
            case ast.Name(name) if name in _SCALARS:
                return {"scalar"}
            case ast.Name() | ast.Attribute() | ast.Constant(str()):
                return named(function.reader().declared(annotation))
        return set()

    def named(term: terms.Term) -> Shapes:
        """An alias may stand for anything, so only a class says something."""
        if cls := world.owner(term):
            is_scalar = any(terms.leaf(base) in (*_SCALARS, "IntEnum", "StrEnum") for base in cls.bases)
            return {"object", "scalar"} if is_scalar else {"object"}
        is_library_class = any(
            isinstance(each, Foreign) and terms.package(each.term) in _LIBRARIES for each in world.resolve(term)
        )
        return {"object"} if is_library_class else set()

    return shapes(function.returns)
