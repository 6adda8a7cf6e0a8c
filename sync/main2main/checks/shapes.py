"""An attribute that holds, or a function that returns, another kind of value than before."""

import ast
import re
from collections.abc import Iterable, Iterator

from main2main.changes import TypeChanged
from main2main.checks.overrides import overridden
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role
from main2main.index import terms
from main2main.index.definitions import Function
from main2main.index.terms import Term
from main2main.index.values import Container, Foreign, Instance, Value
from main2main.uses.records import Access, Call, Def, Indexing

_FAMILIES = {
    r"builtins\.(int|float|bool)\.\(\)": "a number",
    r"builtins\.str\.\(\)": "a string",
    r"builtins\.(list|tuple|sorted)\.\(\)": "a sequence",
    r"builtins\.dict\.\(\)": "a mapping",
    r"torch\.(Tensor|tensor|zeros|ones|empty|full|arange|from_numpy)(_like)?\.\(\)": "a tensor",
    r"numpy\.(ndarray|array|zeros|ones|empty|full|arange)\.\(\)": "an array",
}
_CONTAINERS = {terms.LIST: "a sequence", terms.TUPLE: "a sequence", terms.DICT: "a mapping"}
_SEQUENCES = {"list", "List", "Sequence", "Iterable", "Iterator", "set"}


def check_attribute(use: Access, case: Case) -> Iterator[Problem]:
    receiver, _, name = use.term.rpartition(".")
    if case.old is case.new or name not in case.history.diff.redefined:
        return
    was, now = case.old.owner(receiver), case.new.owner(receiver)
    if was is None or now is None or not (member := case.old.inherited(case.old.upstream_classes(was), name)):
        return
    before = _families(case.old.attribute(case.old.upstream_classes(was), name))
    after = _families(case.new.attribute(case.new.upstream_classes(now), name))
    # From one class to another, the attributes that are then read show whether it matters.
    if not before or not after or before.keys() & after.keys():
        return
    own = [cls for cls in case.new.classes(now) if not cls.is_upstream]
    if use.stored:
        # Upstream's methods will take what the plugin puts there for the new kind.
        affected = bool(before.keys() & _families(case.new.attribute(own, name)).keys()) and not case.on_release
    else:
        affected = not any(case.new.always_sets(cls, name) for cls in own)
    if affected:
        yield _retyped(member.term, " or ".join(before.values()), " or ".join(after.values()))


def check_indexing(use: Indexing, case: Case) -> Iterator[Problem]:
    """Upstream hands other objects an attribute from outside, and has stopped wrapping it in a list."""
    name = terms.leaf(use.term)
    for path, value in case.history.diff.unwrapped.get(name, ()) if case.old is not case.new else ():
        before, after = case.old.upstream.file(path), case.new.upstream.file(path)
        wrapped, member = f".{name} = [{value}]", case.old.find(use.term)
        is_upstreams = member is None or member.owner.is_upstream
        if is_upstreams and before and after and wrapped in before.text and f".{name} = {value}\n" in after.text:
            setter = next((each for each in before.functions() if wrapped in each.text), before)
            yield _retyped(setter.term, "a list of one value", "that value", attribute=name)
            return


def _retyped(term: Term, old: str, new: str, attribute: str = "") -> Problem:
    subject = f"`{attribute}`, which `{short(term)}` sets," if attribute else f"`{short(term)}`"
    return Problem(
        Kind.ATTRIBUTE_TYPE,
        term,
        Role.ATTRIBUTE,
        f"{subject} was {old} and is now {new}.",
        "Read it the way that upstream's own code now does.",
        old,
        new,
        TypeChanged(terms.place(term), old, new),
    )


def _families(values: Iterable[Value]) -> dict[str, str]:
    """Each kind of value, with the words for it. Nothing, if one of them is of no known kind."""
    found: dict[str, str] = {}
    for value in values:
        match value:
            case Instance(cls) if not any(re.search("Enum|NamedTuple|TypedDict|^builtins", base) for base in cls.bases):
                found["object"] = f"a `{cls.name}`"
            case Container(kind) if kind in _CONTAINERS:
                found[_CONTAINERS[kind]] = _CONTAINERS[kind]
            case Foreign(term) if names := [name for pattern, name in _FAMILIES.items() if re.fullmatch(pattern, term)]:
                found[names[0]] = names[0]
            case _:
                return {}
    return found


def check_result(use: Call, case: Case) -> Iterator[Problem]:
    if use.result_used and case.old is not case.new and (after := case.new.function(use.term)) and after.is_upstream:
        before = case.old.function(use.term)
        if before and before is not after and before.returns and _differ(before.returns, after.returns):
            yield _reshaped(before, after, Role.CALL, "Take the result apart in its new form.")


def check_override(use: Def, case: Case) -> Iterator[Problem]:
    if case.old is case.new or case.on_release:
        return
    before, after = overridden(case.old, use), overridden(case.new, use)
    if before and after and before is not after and _differ(before.returns, after.returns):
        own = case.new.function(use.term)
        if own and _outline(after.returns) != {"None"} and _returns_as(own, before, after):
            yield _reshaped(before, after, Role.DEFINITION, "Return what upstream's callers now expect.")


def _returns_as(own: Function, before: Function, after: Function) -> bool:
    returned = [node.value for node in ast.walk(own.node) if isinstance(node, ast.Return) and node.value]
    if returned and all(ast.unparse(value).startswith(f"super().{own.name}(") for value in returned):
        return False
    if own.returns is None:
        sizes = {f"tuple of {len(value.elts)}" for value in returned if isinstance(value, ast.Tuple)}
        shape = sizes if returned else {"None"}
        return bool(shape & _outline(before.returns)) and not shape & _outline(after.returns)
    return _differ(own.returns, after.returns)


def _reshaped(before: Function, after: Function, role: Role, advice: str) -> Problem:
    old, new = (ast.unparse(function.returns or ast.Constant(None)) for function in (before, after))
    change = TypeChanged(terms.place(after.term), old, new)
    message = f"`{short(before.term)}` returns another shape."
    return Problem(Kind.RETURN_SHAPE, before.term, role, message, advice, f"-> {old}", f"-> {new}", change)


def _differ(before: ast.expr | None, after: ast.expr | None) -> bool:
    old, new = _outline(before), _outline(after)
    if len(old) > 1 and len(new) > 1:
        old, new = old - {"None"}, new - {"None"}
    return bool(old and new) and not old & new


def _outline(annotation: ast.expr | None) -> set[str]:
    """The shapes that a type allows: what unpacking, indexing and iterating can tell apart. Nothing, if any."""
    match annotation:
        case ast.Constant(None):
            return {"None"}
        case ast.BinOp(left, ast.BitOr(), right):
            first, second = _outline(left), _outline(right)
            return first | second if first and second else set()
        case ast.Subscript(ast.Name("tuple" | "Tuple"), ast.Tuple([element, ast.Constant(rest)])) if rest is ...:
            return {f"sequence of {shape}" for shape in _outline(element)}
        case ast.Subscript(ast.Name("tuple" | "Tuple"), ast.Tuple(elements)):
            return {f"tuple of {len(elements)}"}
        case ast.Subscript(ast.Name(name), element) if name in _SEQUENCES:
            return {f"sequence of {shape}" for shape in _outline(element)}
        case ast.Subscript(ast.Name("dict" | "Dict" | "Mapping")):
            return {"mapping"}
        case ast.Subscript(ast.Name("Optional"), inner):
            return _outline(inner) and _outline(inner) | {"None"}
        case ast.Name() | ast.Attribute() | ast.Constant(str()):
            name = ast.unparse(annotation).strip("'")
            return set() if name in ("Any", "tuple", "list", "dict") or not name.replace(".", "").isalnum() else {"one"}
    return set()
