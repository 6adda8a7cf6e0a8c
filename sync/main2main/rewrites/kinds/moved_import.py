"""An import follows its module or symbol to the new place, and the file's uses follow a new name."""

import ast
from dataclasses import replace

from main2main.changes import Moved, Place
from main2main.rewrites.fix import Fix
from main2main.rewrites.module_paths import follow_member
from main2main.rewrites.reexports import best_import
from main2main.rewrites.shims.fallback_imports import fall_back
from main2main.rewrites.shims.guards import runs_on_release
from main2main.rewrites.text.imports import Import, Need, comment_on
from main2main.rewrites.text.names import binders, bindings, bound_name, dotted, names_in, scope_of, uses
from main2main.rewrites.text.source import Splice
from main2main.rewrites.unsure import Unsure
from main2main.rewrites.unused_imports import is_offered


def moved_import(fix: Fix, change: Moved) -> str:
    source, alias = fix.source, fix.node(ast.alias)
    old = Import.of(source, alias)
    new = best_import(fix, old, destination(old, change))
    shim = runs_on_release(fix, source, alias) and fix.on_release(old) and not fix.on_release(new)
    if fix.job.step.is_module(new.target):
        for mention in source.all(ast.expr):
            if dotted(mention) == old.spelling and alias in binders(source, bound_name(alias) or "", mention):
                follow_member(fix, source, mention, old.target, new.target, shim=shim)
    if not (old.name or old.alias):
        old, new = _follow_dotted_uses(fix, alias, old, new, shim)
    elif new.spelling != old.spelling and _rename_uses(fix, alias, new.spelling):
        old = replace(old, alias=new.spelling)
    elif new.spelling != old.spelling:
        new = replace(new, alias=old.spelling)
    _keep_listed_as_lazy(fix, old, new)
    if shim:
        fall_back(fix, alias, old, new)
    else:
        fix.drop(source, alias)
        fix.needs.append((source, Need(source.statement(alias), new, comment_on(source, alias))))
    return f"imports `{new.target}`"


def destination(old: Import, change: Moved) -> Import:
    """The same import, of the new place."""
    if "." in change.new.name:
        raise Unsure(f"`{change.new}` is a member of a class, and cannot be imported")
    if not f"{old.target}.".startswith(f"{change.old}."):
        raise Unsure(f"it is imported by way of another module than `{change.old.module}`")
    target = str(change.new) + old.target.removeprefix(str(change.old))
    module, _, name = target.rpartition(".")
    if not old.name:
        return Import(target, alias=old.alias)
    return Import(module, name, None if old.alias == name else old.alias)


def _keep_listed_as_lazy(fix: Fix, old: Import, new: Import) -> None:
    """`__lazy_modules__` is `lazy` for code that also runs before 3.15. A module that is gone has its own finding."""
    source = fix.source
    for name in bindings(source.tree).get("__lazy_modules__", ()):
        entries = getattr(getattr(source.parent(name), "value", None), "elts", ())
        listed = {each.value: each for each in entries if isinstance(each, ast.Constant)}
        if (entry := listed.get(old.module)) and new.module not in listed and not fix.job.finding_at(source, entry):
            quote, end = source.code(entry)[-1], source.end(entry)
            fix.splice(source, Splice(end, end, f", {quote}{new.module}{quote}"))


def _rename_uses(fix: Fix, alias: ast.alias, new: str) -> bool:
    """Only if the name is this import's alone, and nothing outside the file's code knows it."""
    source, old = fix.source, bound_name(alias) or ""
    scope = scope_of(source, old, alias)
    mentions = uses(source, old, scope)
    if (
        binders(source, old, alias) != [alias]
        or not mentions
        or "F401" in comment_on(source, alias)
        or any(binders(source, new, each) for each in (alias, *mentions))
        or any(each.id == new for each in names_in(source.tree))
        or any(map(source.in_string, mentions))
        or isinstance(scope, ast.ClassDef)
        or is_offered(fix.job, source, old)
    ):
        return False
    fix.splice(source, *(source.replacing(each, new) for each in mentions))
    return True


def _follow_dotted_uses(fix: Fix, alias: ast.alias, old: Import, new: Import, shim: bool) -> tuple[Import, Import]:
    """After `import a.b`, the code says `a.b` in full. Under a shim, both modules go by one short name."""
    source = fix.source
    mentions = [each for each in source.all(ast.Attribute) if dotted(each) == old.module]
    if shim and mentions:
        short = Place(new.module).leaf
        if any(each.id == short for each in names_in(source.tree)):
            short = new.module.replace(".", "_")
        # `import a.b` also made `a` known, which other code may count on.
        package = bound_name(alias) or ""
        if len(uses(source, package, scope_of(source, package, alias))) > len(mentions):
            fix.needs.append((source, Need(source.statement(alias), Import(package))))
        old, new = replace(old, alias=short), replace(new, alias=short)
    fix.splice(source, *(source.replacing(each, new.spelling) for each in mentions))
    fix.settles += [(source, each) for each in mentions]
    return old, new
