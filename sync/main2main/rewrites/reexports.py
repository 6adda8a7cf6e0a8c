"""Upstream offers many a name from more than one module. This picks the one that a person would import it from."""

import ast
from dataclasses import replace

from main2main.changes import Place
from main2main.rewrites.fix import Fix
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.names import bindings, only_for_types


def best_import(fix: Fix, old: Import, new: Import) -> Import:
    """A package that passes the name on, if the plugin or upstream goes by way of one, and else its own module."""
    new = _at_home(fix, old, new)
    present = {Import.of(fix.source, each).module for each in fix.source.aliases}
    if not new.name or fix.job.step.is_module(new.target) or new.module in present:
        return new
    # Names that came in one statement and still have one module stay together.
    names = {each.name for each in getattr(fix.source.statement(fix.node(ast.alias)), "names", ())}
    together = {new.name, *(each for each in names if fix.job.analyzer.exists(Place(new.module, each), fix.job.after))}
    parts = new.module.split(".")
    for package in (".".join(parts[:length]) for length in range(len(parts) - 1, 1, -1)):
        public = replace(new, module=package)
        with fix.attempt():
            offered = all(_offers(fix, Import(package, each)) for each in together)
            suits_release = fix.on_release(public) or not fix.on_release(new)
            if offered and suits_release and (package in present or _is_customary(fix, old, public)):
                return public
    return new


def _at_home(fix: Fix, old: Import, new: Import) -> Import:
    """A module that moved may have left a definition of its own in another, and now only import it."""
    with fix.attempt():
        before, after = fix.job.step.old_module(old.module), fix.job.step.new_module(new.module)
        was, now = bindings(before.tree).get(old.name), bindings(after.tree).get(new.name)
        match was, now:
            case [ast.stmt()], [ast.alias(asname=None) as alias] if not after.path.endswith("__init__.py"):
                return replace(new, module=Import.of(after, alias).module)
    return new


def _offers(fix: Fix, public: Import) -> bool:
    package = fix.job.step.new_module(public.module)
    match bindings(package.tree).get(public.name):
        case [ast.alias() as alias] if alias.name == public.name and not only_for_types(package, alias):
            inside = Import.of(package, alias).module.startswith(f"{public.module}.")
            return inside and package.statement(alias) in package.tree.body
    return False


def _is_customary(fix: Fix, old: Import, public: Import) -> bool:
    """A package that is still loading lacks the name, so one is not chosen where nobody has gone that way."""
    if fix.job.step.old_module(old.module).path.endswith("__init__.py"):
        return True
    users = (after for _, after in fix.commit.changed(rf"\b{old.name}\b"))
    return any(Import.of(after, each).target == public.target for after in users for each in after.aliases)
