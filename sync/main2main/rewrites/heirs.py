"""Where to go from a name that the analysis knows no successor of, or not the right one for a patch."""

import ast
from collections.abc import Iterator
from contextlib import suppress

from main2main.changes import Change, Moved, Place, Removed
from main2main.findings import Kind, Role
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.names import binders, bindings, dotted, names_in, scope_of
from main2main.rewrites.text.source import Source
from main2main.rewrites.unsure import Unsure


def with_heir(fix: Fix, change: Change | None) -> Change | None:
    """The change as a move, if the commit shows where a module's name went."""
    if not isinstance(change, Moved | Removed) or not change.old.name or "." in change.old.name:
        return change
    old, found = change.old, set[Place]()
    with suppress(Unsure):
        if _is_patched(fix):
            found = set(_new_users(fix, old))
        elif isinstance(change, Removed):
            found = set(_aliased(fix.commit.old_module(old.module), old.name))
    heirs = [each for each in found if fix.job.analyzer.exists(each, fix.job.after)]
    return Moved(old, heirs[0]) if len(heirs) == 1 else change


def _is_patched(fix: Fix) -> bool:
    """The site is a patch, or saves the value to put it back after one."""
    if fix.finding.site.role is not Role.ATTRIBUTE:
        return fix.finding.kind is Kind.PATCH_TARGET_GONE
    path = plain(fix.node(ast.Attribute))
    return any(isinstance(each.ctx, ast.Store) and dotted(each) == path for each in fix.source.all(ast.Attribute))


def _new_users(fix: Fix, old: Place) -> Iterator[Place]:
    """A patch of a module's import is for the functions that use it there, so it goes where they went."""
    home = fix.commit.old_module(old.module)
    if all(isinstance(each, ast.alias) for each in bindings(home.tree).get(old.name, [])):
        users = _users(home, old.name)
        for after in fix.commit.adding(old.name):
            if users & _users(after, old.name):
                yield Place(after.module, old.name)


def _users(source: Source, name: str) -> set[str]:
    def uses_it(function: ast.AST) -> bool:
        return any(each.id == name and scope_of(source, name, each) is source.tree for each in names_in(function))

    return {qualified for qualified, function in source.functions.items() if uses_it(function)}


def _aliased(home: Source, name: str) -> Iterator[Place]:
    """What a deprecated name stood for: by `Old = New`, or in the module's `__getattr__`, as a branch or in a table."""
    lazy = home.functions.get("__getattr__")
    for node in (*home.tree.body, *(ast.walk(lazy) if lazy else ())):
        match node:
            case ast.Assign([ast.Name(alias)], ast.Name() as value) if alias == name:
                yield from _meant(home, value)
            case ast.If(ast.Compare(_, [ast.Eq()], [ast.Constant(key)]), [*_, ast.Return(ast.Name() as value)]):
                yield from _meant(home, value) if key == name else ()
            case ast.Assign(value=ast.Dict() as table) | ast.AnnAssign(value=ast.Dict() as table) if lazy:
                for label, entry in zip(table.keys, table.values, strict=True):
                    if label and plain(label) == repr(name) and isinstance(entry, ast.Constant):
                        yield from _named(home, str(entry.value), name)


def _meant(home: Source, value: ast.Name) -> Iterator[Place]:
    """A function may import one name in each of its branches."""
    found = binders(home, value.id, value)
    near = [each for each in found if home.statement(each) in home.block(home.statement(value))]
    for binder in near or found:
        its = Import.of(home, binder) if isinstance(binder, ast.alias) else Import(home.module, value.id)
        yield Place(its.module, its.name)


def _named(home: Source, entry: str, name: str) -> Iterator[Place]:
    """A table gives a module, in full or below its own, and may add `:name`."""
    module, _, other = entry.partition(":")
    yield from (
        Place(each, other or name) for each in (module, f"{home.module}.{module.lstrip('.')}") if each[:1] != "."
    )
