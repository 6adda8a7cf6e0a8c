"""A constructor that stands in for upstream's gets the line that sets a new attribute."""

import ast
import builtins
import sys

from main2main.changes import Added
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.alignment import align, plain
from main2main.rewrites.learning.borrowing import Borrower
from main2main.rewrites.shims.guards import choose_test, guarded_lines, no_probe, runs_on_release
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.layout import reindent
from main2main.rewrites.text.names import binders, dotted, has_value, is_stored, last_name, names_in
from main2main.rewrites.text.source import Function, Source
from main2main.rewrites.unsure import Unsure


def added_attribute(fix: Fix, change: Added) -> str:
    source, ours, name = fix.source, _constructor(fix), change.name
    origin, theirs = fix.job.step.new_function(change.constructor)
    beside = (each for each in source.functions.values() if source.parent(each) is source.parent(ours))
    setter = _setter(origin, theirs, name, {each.name for each in beside} - {"__init__"})
    assert setter.value
    anchor = _anchor(theirs, setter, ours)
    at = ours.body[min(ours.body.index(anchor) + 1, len(ours.body) - 1)]
    borrower = Borrower(fix, origin, source, at, shares=lambda variable: has_value(source, variable, at))
    code = f"self.{name} = {borrower.code(setter.value)}"
    with fix.attempt():
        code = Borrower(fix, origin, source, at, shares=borrower.shares, wary=True).code(setter)
    indent = source.indent(source.start(anchor))
    lines = f"{indent}{reindent(code, '', indent)}\n"
    needs_main = any(isinstance(each, ast.Attribute) for each in ast.walk(setter.value)) or fix.needs
    if needs_main and runs_on_release(fix, source, at):
        lines = guarded_lines(fix, source, "", lines, choose_test(fix, source, at, no_probe))
    fix.splice(source, source.below(anchor, lines))
    # A merge into the constructor may bring the same line.
    fix.reserves.append((source, ours))
    return f"sets `self.{name}`, as upstream does"


def _constructor(fix: Fix) -> Function:
    """Of the class at the site, or the function that the patch at the site assigns."""
    source, node = fix.source, fix.node(ast.AST)
    replacement = dotted(getattr(source.parent(node), "value", node))
    found = source.functions.get(f"{node.name}.__init__" if isinstance(node, ast.ClassDef) else replacement or "")
    found = node if isinstance(node, Function) else found
    if found is None or any(isinstance(each, ast.Return) for each in ast.walk(found)):
        raise Unsure("the constructor is not a plain function in this file")
    return found


def _setter(origin: Source, theirs: Function, name: str, own: set[str]) -> ast.Assign | ast.AnnAssign:
    """The one statement that gives it its first value, unless one of the plugin's `own` methods needs more."""
    mentions = [each for each in origin.all(ast.Attribute) if dotted(each) == f"self.{name}"]
    if users := {each.name for each in map(origin.function, mentions) if each and each is not theirs} & own:
        raise Unsure(f"upstream's `{min(users)}` also works with `self.{name}`, and the plugin has its own")
    match [origin.parent(each) for each in mentions if origin.function(each) is theirs and _writes(origin, each)]:
        case [ast.Assign([_], value) | ast.AnnAssign(value=ast.expr() as value) as setter] if setter in theirs.body:
            calls = (each.func for each in ast.walk(value) if isinstance(each, ast.Call))
            if all(_is_harmless(origin, each) for each in calls):
                return setter
    raise Unsure(f"upstream does more to set `self.{name}` than to store a plain value")


def _writes(origin: Source, node: ast.Attribute) -> bool:
    """Sets it or an item of it, or calls a method of it for its effect."""
    outer = origin.parent(node)
    called = isinstance(outer, ast.Attribute) and isinstance(origin.statement(node), ast.Expr)
    return called or any(isinstance(getattr(each, "ctx", None), ast.Store | ast.Del) for each in (node, outer))


def _is_harmless(origin: Source, callee: ast.expr) -> bool:
    """A constructor is often replaced to keep upstream from building something."""
    root = (dotted(callee) or "").partition(".")[0]
    imports = [Import.of(origin, each) for each in binders(origin, root, callee) if isinstance(each, ast.alias)]
    if imports:
        return all(each.module.partition(".")[0] in sys.stdlib_module_names for each in imports)
    return hasattr(builtins, root) or (last_name(callee) or "").startswith(("get", "is_", "has_"))


def _anchor(theirs: Function, setter: ast.Assign | ast.AnnAssign, ours: Function) -> ast.stmt:
    """The statement to follow: the one that upstream's follows, but not before what the value reads is set."""
    assert setter.value
    twins = align(theirs.body, ours.body)
    earlier = [twins[each] for each in theirs.body[: theirs.body.index(setter)] if each in twins]
    needed = earlier[-1:] or ours.body[-1:]
    attributes = (each for each in ast.walk(setter.value) if isinstance(each, ast.Attribute))
    read = {plain(each) for each in attributes if dotted(each.value) == "self"}
    for path in sorted(read | {each.id for each in names_in(setter.value)}):
        setters = [each for each in ours.body if path in _stored(each)]
        if path in read and not setters:
            raise Unsure(f"upstream's value needs `{path}`, which the plugin's constructor does not set")
        needed += setters
    return max(needed, key=ours.body.index)


def _stored(statement: ast.stmt) -> set[str | None]:
    return {dotted(each) for each in ast.walk(statement) if is_stored(each)}
