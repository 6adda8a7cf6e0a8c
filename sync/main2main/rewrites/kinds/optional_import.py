"""A class that only one supported revision has is imported if it is there. Elsewhere, nothing is an instance."""

import ast

from main2main.changes import Place
from main2main.findings import Role
from main2main.rewrites.fix import Fix
from main2main.rewrites.shims.fallback_imports import fall_back
from main2main.rewrites.shims.guards import runs_on_release
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.layout import fitted
from main2main.rewrites.text.names import binders, bound_name, dotted, scope_of, uses
from main2main.rewrites.text.source import Source
from main2main.rewrites.unsure import Unsure


def optional_import(fix: Fix) -> str:
    if fix.finding.site.role is not Role.IMPORT:
        raise Unsure("it fails on the release, and no upstream commit in the range shows what would work there")
    source, alias = fix.source, fix.node(ast.alias)
    only, name = Import.of(source, alias), bound_name(alias) or ""
    if not only.name or binders(source, name, alias) != [alias]:
        raise Unsure(f"`{name}` cannot stand for a missing import here")
    if fix.finding.on_release and not fix.job.analyzer.exists(Place(only.module, only.name), fix.job.after):
        raise Unsure("neither of the two revisions has it")
    for mention in uses(source, name, scope_of(source, name, alias)):
        if fix.finding.on_release and not runs_on_release(fix, source, mention):
            continue
        test = type_test(source, mention)
        if test is None:
            raise Unsure(f"the file needs `{name}`, which one of the two revisions lacks")
        if test.args[1] is mention:
            code = f"{name} is not None and {source.code(test)}"
            fix.splice(source, source.replacing(test, fitted(source, test, code)))
        else:
            # A tuple of classes may hold tuples, and the empty one matches nothing.
            fix.splice(source, source.replacing(mention, f"{name} or ()"))
    fall_back(fix, alias, *((None, only) if fix.finding.on_release else (only, None)))
    return f"imports `{name}` if it is there"


def type_test(source: Source, mention: ast.Name) -> ast.Call | None:
    """The `isinstance` or `issubclass` call that has the name among its classes, unless it is asserted."""
    if source.enclosing(mention, ast.Assert):
        return None
    classes = holder if isinstance(holder := source.parent(mention), ast.Tuple) else mention
    match source.parent(classes):
        case ast.Call(func, [_, second]) as call if second is classes and dotted(func) in ("isinstance", "issubclass"):
            return call
    return None
