"""The plugin's own version guard, imported as its other files import it."""

import ast

from main2main.rewrites.fix import Fix
from main2main.rewrites.job import Job
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.layout import expression
from main2main.rewrites.text.names import binders, bindings, names_in, only_for_types
from main2main.rewrites.text.source import Source, module_name
from main2main.rewrites.unsure import Unsure


def own_guard(fix: Fix, source: Source, at: ast.AST) -> str | None:
    """A test that holds on the release alone. None if there is no guard, or if code at that node cannot reach it."""
    job = fix.job
    version = job.release and job.release.release
    if not job.guard or ("{release}" in job.guard and not version):
        return None
    code = job.guard.replace("{release}", version or "")
    with fix.attempt():
        for name in names_in(expression(code)):
            _provide(fix, source, name.id, at)
        return code
    return None


def _provide(fix: Fix, source: Source, name: str, at: ast.AST) -> None:
    for binder in binders(source, name, at):
        if not isinstance(binder, ast.alias) and (source.function(at) or source.end(binder) < source.start(at)):
            return
    for other in (source, *fix.job.mentioning(name)):
        for binder in bindings(other.tree).get(name, []):
            wanted = Import.of(other, binder) if isinstance(binder, ast.alias) else Import(other.module, name)
            if other is not source and _leads_to(fix.job, wanted.module, source.module):
                raise Unsure("importing the guard would be circular")
            if (other is not source or isinstance(binder, ast.alias)) and fix.refer(source, wanted, at) == name:
                return
    raise Unsure(f"the guard's `{name}` is out of reach")


def _leads_to(job: Job, start: str, goal: str) -> bool:
    """Whether importing one of the plugin's modules imports the other."""
    paths = {module_name(path): path for path in job.plugin.files}
    reached = [start]
    for module in reached:
        if module in paths:
            source = job.source(paths[module])
            eager = (each for each in source.aliases if not source.function(each) and not only_for_types(source, each))
            imports = [Import.of(source, each) for each in eager]
            reached += {name for each in imports for name in (each.module, each.target)} - set(reached)
    return goal in reached
