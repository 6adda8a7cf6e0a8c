"""The import of a symbol that is gone goes too, if each use can do as upstream's own uses did."""

import ast
from functools import partial

from main2main.changes import Moved, Place, Removed
from main2main.rewrites.fix import Fix
from main2main.rewrites.kinds.moved_import import moved_import
from main2main.rewrites.kinds.optional_import import optional_import, type_test
from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.learning.defaults import new_default
from main2main.rewrites.learning.idioms import respell
from main2main.rewrites.learning.inlining import inline
from main2main.rewrites.shims.fallback_imports import fall_back
from main2main.rewrites.shims.guards import Test, choose_test, either, runs_on_release
from main2main.rewrites.shims.probes import place_probe
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.names import binders, bound_name, last_name, scope_of, uses
from main2main.rewrites.text.source import Function, Splice, module_name
from main2main.rewrites.unsure import Unsure
from main2main.rewrites.unused_imports import is_offered


def removed_import(fix: Fix, change: Removed) -> str:
    source, alias = fix.source, fix.node(ast.alias)
    old, name = Import.of(source, alias), bound_name(alias) or ""
    shim = runs_on_release(fix, source, alias) and fix.on_release(old)
    mentions = uses(source, name, scope_of(source, name, alias))
    if not old.name or fix.job.step.is_module(old.target):
        raise Unsure("the module is gone, and no successor is known")
    if home := _new_home(fix, old):
        return moved_import(fix, Moved(Place(old.module, old.name), home))
    if binders(source, name, alias) != [alias] or is_offered(fix.job, source, name):
        raise Unsure(f"it has no successor, and more than this file's code relies on `{name}`")
    if shim and mentions and all(type_test(source, each) for each in mentions):
        return optional_import(fix)
    near, guarded, spellings = source.statement(alias), False, []
    for mention in mentions:
        if decorator := _dropped_decorator(fix, mention, old.name):
            fix.splice(source, decorator)
            continue
        with fix.attempt():
            fix.splice(source, splice := inline(fix, mention, _definition(fix, change.old), near))
            spellings.append(f"`{splice.text}`")
            continue
        with fix.attempt():
            if not shim:
                fix.splice(source, *(splices := new_default(fix, mention)))
                spellings.append(f"`{splices[-1].text}`")
                continue
        whole, splice = respell(fix, mention, old.name, member=False, near=near)
        spellings.append(f"`{splice.text}`")
        if shim and runs_on_release(fix, source, mention):
            test = choose_test(fix, source, mention, partial(_probe, fix, alias, mention, change.old))
            guarded, splice = True, either(fix, source, whole, [splice], test)
        fix.splice(source, splice)
    if guarded:
        fall_back(fix, alias, old, None)
    else:
        fix.drop(source, alias)
    return f"uses {', '.join(dict.fromkeys(spellings))}" if spellings else f"does without `{name}`"


def _new_home(fix: Fix, old: Import) -> Place | None:
    """One of two twins was deleted, and all of upstream's own imports went over to the other."""
    homes = set()
    for before, after in fix.commit.changed(rf"\b{old.name}\b"):
        if any(Import.of(before, each).target == old.target for each in before.aliases):
            homes |= {Import.of(after, each).module for each in after.aliases if each.name == old.name}
    places = [Place(module, old.name) for module in homes]
    return places[0] if len(places) == 1 and fix.job.analyzer.exists(places[0], fix.job.after) else None


def _probe(fix: Fix, alias: ast.alias, mention: ast.Name, old: Place) -> Test:
    """The analysis follows an optional import at the top of a file, but not one in a function."""
    if fix.source.function(alias):
        return place_probe(fix, fix.source, mention, old, None)
    return Test(f"{mention.id} is not None", on_release=True)


def _definition(fix: Fix, place: Place) -> Place:
    """The plugin may have imported it from a package that only passes it on."""
    homes = map(module_name, fix.commit.paths(rf"\ndef {place.leaf}\("))
    return Place(next((each for each in homes if each.startswith(place.module)), place.module), place.name)


def _dropped_decorator(fix: Fix, mention: ast.Name, name: str) -> Splice | None:
    """Takes off a decorator that upstream took off its own definitions, with nothing in its place."""
    source, definition = fix.source, fix.source.statement(mention)
    decorator = next((each for each in _decorators(definition) if mention in (each, getattr(each, "func", None))), None)
    if decorator is None:
        return None
    verdicts = []
    for before, after in fix.commit.changed(f"@{name}"):
        now = {each.name: each for each in after.all(ast.stmt) if isinstance(each, Function | ast.ClassDef)}
        for old in before.all(ast.stmt):
            others = [plain(each) for each in _decorators(old) if last_name(getattr(each, "func", each)) != name]
            if isinstance(old, Function | ast.ClassDef) and len(others) < len(old.decorator_list) and old.name in now:
                bare = [plain(each) for each in _decorators(now[old.name])] == others
                verdicts.append(bare and list(map(plain, old.body)) == list(map(plain, now[old.name].body)))
    if not verdicts or not all(verdicts):
        return None
    return Splice(source.line_start(source.start(decorator)), source.next_line(source.end(decorator)), "")


def _decorators(statement: ast.stmt) -> list[ast.expr]:
    return statement.decorator_list if isinstance(statement, Function | ast.ClassDef) else []
