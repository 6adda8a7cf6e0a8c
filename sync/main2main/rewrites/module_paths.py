"""What is written after a module that moved: `old.module.sub.Name` has to lead somewhere as a whole."""

import ast

from main2main.changes import Place
from main2main.rewrites.fix import Fix
from main2main.rewrites.text.source import Source
from main2main.rewrites.unsure import Unsure


def submodule(fix: Fix, source: Source, node: ast.expr, module: str) -> tuple[ast.expr, str]:
    """The longest path from the node that still names a module, and that module, given the node's own."""
    outer = source.parent(node)
    if not (isinstance(outer, ast.Attribute) and isinstance(outer.ctx, ast.Load)):
        return node, module
    inner = f"{module}.{outer.attr}"
    return submodule(fix, source, outer, inner) if fix.job.step.is_module(inner) else (node, module)


def follow_member(fix: Fix, source: Source, node: ast.expr, old: str, new: str, *, shim: bool) -> None:
    """A name that is taken from the module may have changed along with it."""
    job, (last, module) = fix.job, submodule(fix, source, node, new)
    member = source.parent(last)
    if not isinstance(member, ast.Attribute) or job.finding_at(source, member):
        return
    was = Place(old + module.removeprefix(new), member.attr)
    if job.analyzer.exists(was, job.before) and not job.analyzer.exists(Place(module, member.attr), job.after):
        successor = job.successor(was)
        if shim or successor is None or successor.module != module:
            raise Unsure(f"`{member.attr}` did not simply move along with its module")
        fix.splice(source, source.renaming(member, successor.name))
