"""The calls by which an override or a patch hands over to what it stands in for."""

import ast
from collections.abc import Iterator

from main2main.changes import Place
from main2main.rewrites.family import ancestors
from main2main.rewrites.fix import Fix
from main2main.rewrites.shims.guards import runs_on_main
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.names import binders, dotted, is_super, last_name
from main2main.rewrites.text.source import Function
from main2main.signature import Signature
from main2main.upstream import PACKAGE


def calls_of_original(fix: Fix, function: Function, place: Place, wrapped: str | None) -> Iterator[ast.Call]:
    """`wrapped` is the parameter in which the definition is given the original, if it is."""
    first = Signature.of(function.args).names[:1]
    for call in (each for each in ast.walk(function) if isinstance(each, ast.Call)):
        match call.func:
            case ast.Attribute(ast.Call() as receiver, name) if name in (place.leaf, function.name):
                owner = fix.source.enclosing(function, ast.ClassDef)
                # `super(Parent, self)` skips the parent.
                found = is_super(receiver) and all(owner and dotted(each) == owner.name for each in receiver.args[:1])
            case ast.Attribute(receiver, name) if name in (place.leaf, function.name):
                found = list(map(dotted, call.args[:1])) == first and _has_original(fix, function, receiver, place)
            case ast.Name(name):
                found = name == wrapped or is_saved_original(fix, call.func, place)
            case _:
                found = False
        if found and runs_on_main(fix, fix.source, call):
            yield call


def _has_original(fix: Fix, function: Function, cls: ast.expr, place: Place) -> bool:
    """A constructor may call that of a class further up, as in `nn.Module.__init__(self)`."""
    job, source, name = fix.job, fix.source, dotted(cls) or ""
    owner = source.enclosing(function, ast.ClassDef)
    if owner and name in (each.name for _, each in ancestors(job, source, owner)):
        return True
    root, dot, rest = name.partition(".")
    for alias in (each for each in binders(source, root, cls) if isinstance(each, ast.alias)):
        its = Import.of(source, alias)
        module, _, leaf = ((its.target if its.name or its.alias else root) + dot + rest).rpartition(".")
        if module.partition(".")[0] == PACKAGE:
            signature = job.analyzer.signature(Place(module, f"{leaf}.{place.leaf}"), job.after)
            return signature == job.analyzer.signature(place, job.after)
    return False


def is_saved_original(fix: Fix, name: ast.Name, place: Place) -> bool:
    """`original = Class.method` before the patch, or an import of the function under another name."""
    for binder in binders(fix.source, name.id, name):
        holder = fix.source.parent(binder)
        saved = binder.name if isinstance(binder, ast.alias) else last_name(getattr(holder, "value", holder))
        if saved == place.leaf:
            return True
    return False
