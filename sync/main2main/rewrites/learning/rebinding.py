"""An expression of upstream's teaches nothing by itself if the commit also changed what its variables hold."""

import ast
from collections import Counter
from collections.abc import Collection, Iterator

from main2main.rewrites.learning.alignment import is_block, plain
from main2main.rewrites.text.names import dotted, is_stored
from main2main.rewrites.text.source import Function


def rebound(old: ast.AST, new: ast.AST, read: ast.AST, apart_from: Collection[ast.AST] = ()) -> str | None:
    """A variable or attribute in `read` that the two versions of a function set, or work on, in different ways."""
    paths = filter(None, (dotted(each) for each in ast.walk(read) if not is_stored(each)))
    for path in sorted({*paths} - {"self"}):
        was, now = (
            Counter(plain(each) for each in clauses(side) if each not in apart_from and _affects(each, path))
            for side in (old, new)
        )
        if was != now:
            return path
    return None


def clauses(holder: ast.AST) -> Iterator[ast.AST]:
    """The simple statements and the heads of compound ones, without those in a module's functions."""
    for node in ast.iter_child_nodes(holder):
        if isinstance(node, Function) and isinstance(holder, ast.Module | ast.ClassDef):
            continue
        if any(is_block(value) for _, value in ast.iter_fields(node)):
            yield from clauses(node)
        elif isinstance(node, ast.stmt | ast.expr | ast.withitem):
            yield node


def _affects(clause: ast.AST, path: str) -> bool:
    match clause:
        # A call whose result is not kept is there for what it does to its object or its first argument.
        case ast.Expr(ast.Call(callee, args)) if not plain(callee).startswith(("logger.", "print")):
            return path in map(dotted, (getattr(callee, "value", callee), *args[:1]))
    stores = filter(is_stored, ast.walk(clause))
    return any(dotted(each.value if isinstance(each, ast.Subscript) else each) == path for each in stores)
