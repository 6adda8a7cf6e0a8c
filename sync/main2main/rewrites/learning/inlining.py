"""A removed function, method or property that only returned one expression is replaced by that expression."""

import ast
import itertools
from collections.abc import Mapping

from main2main.changes import Place
from main2main.rewrites.family import has_own_value
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.learning.arguments import accepts, has_splat
from main2main.rewrites.learning.borrowing import Borrower
from main2main.rewrites.text.layout import fitted, reindent
from main2main.rewrites.text.names import dotted, last_name, names_in
from main2main.rewrites.text.source import Function, Source, Splice
from main2main.rewrites.unsure import Unsure
from main2main.signature import Signature
from main2main.upstream import PACKAGE

_WARNINGS = ("warnings.warn(", "logger.warning")


def inline(fix: Fix, callee: ast.expr, place: Place, near: ast.stmt | None) -> Splice:
    """The result suits every revision that has what the expression names."""
    origin, function = fix.commit.old_function(place)
    value = _expression(function)
    # Upstream's own callers know better, unless it has said that this is what to write.
    has_callers = any(path != origin.path for path in fix.commit.paths(rf"{place.leaf}\("))
    if (has_callers and "deprecated" not in origin.code(function).lower()) or function.name != place.name:
        raise Unsure("upstream did more than remove an unused helper")
    if _decorators(function):
        raise Unsure("the call does more than evaluate the expression")
    call, given = _call(fix, callee, Signature.of(function.args), value)
    return _written_out(fix, origin, value, call, given, near)


def inline_member(fix: Fix, node: ast.Attribute) -> Splice:
    """Only if there was one version of it, and the object still has all that it reads."""
    job, name = fix.job, node.attr
    found = (
        (before, qualified.rpartition(".")[0], function)
        for before in fix.commit.were(rf"def {name}\(")
        for qualified, function in before.functions.items()
        if function.name == name != qualified and "abstractmethod" not in _decorators(function)
    )
    versions = list(itertools.islice(found, 2))
    if len(versions) != 1 or has_own_value(job, name):
        raise Unsure("it is not plain which definition the plugin used")
    origin, owner, function = versions[0]
    value, decorators = _expression(function), _decorators(function)
    if decorators - {"property"} or not isinstance(node.ctx, ast.Load) or not dotted(node.value):
        raise Unsure("its use does more than evaluate the expression")
    inside = dotted(node.value) == "self"
    for member in (each for each in ast.walk(value) if isinstance(each, ast.Attribute) and plain(each.value) == "self"):
        place, revisions = Place(origin.module, f"{owner}.{member.attr}"), filter(None, (job.after, job.release))
        if not all(job.analyzer.exists(place, each) for each in revisions) or (member.attr[0] == "_" and not inside):
            raise Unsure(f"its expression needs `{member.attr}`, which is gone or private")
    if "super" in {each.id for each in names_in(value)}:
        raise Unsure("its expression only works inside its class")
    whole, given = (node, {}) if decorators else _call(fix, node, Signature.of(function.args).bound(), value)
    return _written_out(fix, origin, value, whole, {**given, "self": fix.source.code(node.value)}, None)


def _expression(function: Function) -> ast.expr:
    """A constant such as `False` was a stub for something to come."""
    body = function.body[ast.get_docstring(function) is not None :]
    match [each for each in body if not plain(each).startswith(_WARNINGS)]:
        case [ast.Return(ast.expr() as value)] if isinstance(function, ast.FunctionDef):
            if not isinstance(value, ast.Constant):
                return value
    raise Unsure("it does more than return one expression")


def _decorators(function: Function) -> set[str | None]:
    return {last_name(getattr(each, "func", each)) for each in function.decorator_list} - {"deprecated"}


def _call(fix: Fix, callee: ast.expr, signature: Signature, value: ast.expr) -> tuple[ast.expr, dict[str, str]]:
    """With the plugin's code for each parameter that the expression reads."""
    call = fix.source.parent(callee)
    if not (isinstance(call, ast.Call) and call.func is callee) or has_splat(call):
        raise Unsure("it is no plain call")
    passed, read = accepts(signature, call), {each.id for each in names_in(value)}
    simple = passed is not None and all(dotted(each) or isinstance(each, ast.Constant) for each in passed.values())
    if passed is None or not simple or {each.name for each in signature.parameters} & read - passed.keys():
        raise Unsure("the call does more than evaluate the expression")
    return call, {name: fix.source.code(each) for name, each in passed.items()}


def _written_out(
    fix: Fix, origin: Source, value: ast.expr, use: ast.expr, given: Mapping[str, str], near: ast.stmt | None
) -> Splice:
    source, job, count = fix.source, fix.job, len(fix.needs)
    code = Borrower(fix, origin, source, use, given, near=near).code(value)
    for wanted in (need.what for _, need in fix.needs[count:] if need.what):
        upstreams = wanted.module.partition(".")[0] == PACKAGE
        gone = upstreams and not job.analyzer.exists(Place(wanted.module, wanted.name), job.after)
        if gone or wanted.name.startswith("_") or not fix.on_release(wanted):
            raise Unsure(f"its expression needs `{wanted.spelling}`, which is gone or private")
    return source.replacing(use, fitted(source, use, reindent(code, "", source.indent(source.start(use)))))
