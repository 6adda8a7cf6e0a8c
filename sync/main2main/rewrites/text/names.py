"""What a name means at a place in a file."""

import ast
import itertools
from collections.abc import Iterator
from functools import lru_cache

from main2main.rewrites.text.source import Function, Source

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Scope = ast.Module | ast.ClassDef | Function | ast.Lambda | Comprehension


def dotted(node: ast.AST) -> str | None:
    """`a.b.c`, if the expression is no more than that, and so can be evaluated twice."""
    if isinstance(node, ast.Attribute):
        return (owner := dotted(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def last_name(node: ast.AST) -> str | None:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else None


def is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def is_super(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and dotted(node.func) == "super"


def names_in(node: ast.AST) -> list[ast.Name]:
    return [each for each in ast.walk(node) if isinstance(each, ast.Name)]


def bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
            return name
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler() | ast.MatchAs():
            return node.name
    return None


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, Scope):
            yield from _own_nodes(child)


@lru_cache(maxsize=256)
def bindings(scope: ast.AST) -> dict[str, list[ast.AST]]:
    """The nodes that give each of a scope's own names a value."""
    found: dict[str, list[ast.AST]] = {}
    outer = set()
    for node in _own_nodes(scope):
        if name := bound_name(node):
            found.setdefault(name, []).append(node)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            outer.update(node.names)
    return {name: nodes for name, nodes in found.items() if name not in outer}


def scope_of(source: Source, name: str, at: ast.AST) -> ast.AST | None:
    """The scope in which code at that node finds the name. None for a builtin or an unknown name."""
    path, innermost = [at], True
    for node in source.around(at):
        # Decorators, annotations, defaults and base classes belong to the scope outside.
        in_header = isinstance(node, Function | ast.ClassDef) and path[-1] not in node.body
        if isinstance(node, Scope) and not in_header:
            if name in bindings(node) and (innermost or not isinstance(node, ast.ClassDef)):
                return node
            innermost = False
        path.append(node)
    return None


def binders(source: Source, name: str, at: ast.AST) -> list[ast.AST]:
    scope = scope_of(source, name, at)
    return bindings(scope)[name] if scope else []


def uses(source: Source, name: str, scope: ast.AST | None) -> list[ast.Name]:
    """Every mention of one scope's name."""
    mentions = names_in(scope or source.tree)
    return [each for each in mentions if each.id == name and scope_of(source, name, each) is scope]


def only_for_types(source: Source, node: ast.AST) -> bool:
    return any(isinstance(each, ast.If) and last_name(each.test) == "TYPE_CHECKING" for each in source.around(node))


def in_reach(source: Source, alias: ast.alias, at: ast.AST) -> bool:
    """Whether the import has run by the time that code at the node does."""
    if alias not in binders(source, bound_name(alias) or "", at) or only_for_types(source, alias):
        return False
    statement = source.statement(alias)
    holder = source.parent(statement)
    if holder in source.around(at):
        return source.start(statement) < source.start(at) or source.function(at) is not source.function(alias)
    # One name that is imported in each of two branches.
    return len(binders(source, bound_name(alias) or "", at)) > 1 and source.function(alias) is None


def has_value(source: Source, name: str, at: ast.AST) -> bool:
    """Whether the name is a local variable that is set on every path to that node."""
    path = [at, *source.around(at)]
    for inner, node in itertools.pairwise(path):
        if isinstance(inner, ast.stmt) and source.function(inner):
            block = source.block(inner)
            if _sets(block[: block.index(inner)], name) or (inner in getattr(node, "body", ()) and _opens(node, name)):
                return True
    return False


def _opens(node: ast.AST, name: str) -> bool:
    """Whether the head of a compound statement sets the name for its body."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            heads: list[ast.AST] = [node.args]
        case ast.For():
            heads = [node.target]
        case ast.With():
            heads = [item.optional_vars for item in node.items if item.optional_vars]
        case _:
            heads = []
    return any(bound_name(each) == name for head in heads for each in ast.walk(head))


def _sets(block: list[ast.stmt], name: str) -> bool:
    def sets(statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign() | ast.AnnAssign(value=ast.expr()):
                return any(bound_name(each) == name for each in _own_nodes(statement))
            case ast.With():
                return _opens(statement, name) or _sets(statement.body, name)
            case ast.If():
                return _sets(statement.body, name) and _sets(statement.orelse, name)
        return isinstance(statement, ast.Return | ast.Raise | ast.Continue | ast.Break)

    return any(map(sets, block))
