"""A removed function that only returned one expression is replaced by that expression."""

import ast

from main2main.changes import Place
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.arguments import accepts, has_splat
from main2main.rewrites.learning.borrowing import Borrower
from main2main.rewrites.text.layout import fitted, reindent
from main2main.rewrites.text.names import dotted
from main2main.rewrites.text.source import Splice
from main2main.rewrites.unsure import Unsure
from main2main.signature import Signature
from main2main.upstream import PACKAGE


def inline(fix: Fix, callee: ast.expr, place: Place, near: ast.stmt) -> Splice:
    """The result suits every revision that has what the expression names."""
    source, job, call = fix.source, fix.job, fix.source.parent(callee)
    origin, function = fix.commit.old_function(place)
    body = function.body[ast.get_docstring(function) is not None :]
    match body, call:
        case [ast.Return(ast.expr() as value)], ast.Call() as call if call.func is callee and not has_splat(call):
            signature = Signature.of(function.args)
            passed = accepts(signature, call) or {}
        case _:
            raise Unsure("it is no call of a function that only returns one expression")
    # Upstream's own callers know better, and a constant such as `False` was a stub for something to come.
    if any(fix.commit.changed(rf"{place.leaf}\(", without=origin.path)) or isinstance(value, ast.Constant):
        raise Unsure("upstream did more than remove an unused helper")
    simple = all(dotted(each) or isinstance(each, ast.Constant) for each in passed.values())
    if function.decorator_list or function.name != place.name or passed.keys() != {*signature.names} or not simple:
        raise Unsure("the call does more than evaluate the expression")
    count, given = len(fix.needs), {name: source.code(each) for name, each in passed.items()}
    code = Borrower(fix, origin, source, call, given, near=near).code(value)
    for wanted in (need.what for _, need in fix.needs[count:] if need.what):
        upstreams = wanted.module.partition(".")[0] == PACKAGE
        gone = upstreams and not job.analyzer.exists(Place(wanted.module, wanted.name), job.after)
        if gone or wanted.name.startswith("_") or not fix.on_release(wanted):
            raise Unsure(f"its expression needs `{wanted.spelling}`, which is gone or private")
    return source.replacing(call, fitted(source, call, reindent(code, "", source.indent(source.start(call)))))
