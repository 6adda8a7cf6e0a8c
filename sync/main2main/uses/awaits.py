"""Which calls of one scope are awaited: on the spot, by asyncio, or by way of a local variable."""

import ast
from collections.abc import Iterator

_RUN_ONE = {"create_task", "ensure_future", "run_coroutine_threadsafe", "run_until_complete", "shield", "wait_for"}
_TESTS = {"isawaitable", "iscoroutine"}

type Assigned = dict[str, list[ast.expr]]


def awaited_calls(body: list[ast.stmt]) -> dict[ast.Call, bool | None]:
    """None for one whose result is asked whether it can be."""
    nodes = [each for statement in body for each in _in_scope(statement)]
    assigned: Assigned = {}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), value=ast.expr() as value):
                assigned.setdefault(name, []).append(value)
            case ast.Call(ast.Attribute(ast.Name(name), "append"), [value]):
                assigned.setdefault(name, []).append(ast.List([value]))
            case ast.For(ast.Name(name), value):
                assigned.setdefault(name, []).append(ast.Starred(value))
    awaited = [each for node in nodes for each in _awaited_by(node)]
    tested = [each for node in nodes if isinstance(node, ast.Call) and _verb(node) in _TESTS for each in node.args]
    return {**dict.fromkeys(_calls(awaited, assigned), True), **dict.fromkeys(_calls(tested, assigned))}


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _in_scope(child)


def _verb(call: ast.Call) -> str:
    return getattr(call.func, "attr", "") or getattr(call.func, "id", "")


def _awaited_by(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Await(value) | ast.AsyncFor(iter=value) | ast.comprehension(iter=value, is_async=1):
            return [value]
        case ast.AsyncWith(items):
            return [each.context_expr for each in items]
        case ast.Call(ast.Attribute(ast.Name("asyncio" | "uvloop"), "run"), [value, *_]):
            return [value]
        case ast.Call(ast.Attribute(ast.Name("asyncio"), "wait" | "as_completed"), [value, *_]):
            return [ast.Starred(value)]
        case ast.Call(ast.Attribute(ast.Name("asyncio"), "gather"), values):
            return values
    return node.args[:1] if isinstance(node, ast.Call) and _verb(node) in _RUN_ONE else []


def _calls(values: list[ast.expr], assigned: Assigned) -> Iterator[ast.Call]:
    """A star stands for the elements of a collection."""
    seen: set[tuple[str, bool]] = set()
    while values:
        match value := values.pop():
            case ast.Call():
                yield value
            case ast.IfExp(_, first, second):
                values += first, second
            case ast.Starred(ast.List(elements) | ast.Tuple(elements) | ast.Set(elements)):
                values += elements
            case ast.Starred(ast.ListComp(inner) | ast.SetComp(inner) | ast.GeneratorExp(inner)):
                values.append(inner)
            case ast.Name(name) | ast.Starred(ast.Name(name)):
                if (key := (name, starred := isinstance(value, ast.Starred))) not in seen:
                    seen.add(key)
                    values += [ast.Starred(each) if starred else each for each in assigned.get(name, ())]
