"""Removes what only a pruned branch used: imports, flags and private helpers."""

import ast
import itertools
import re
from collections import Counter

from main2main.rewrites.job import Job
from main2main.rewrites.text.imports import Import, ImportStatement, Need, edit_imports
from main2main.rewrites.text.names import bound_name, scope_of, uses
from main2main.rewrites.text.source import Function, Source, Splice, is_lazy
from main2main.rewrites.unused_imports import is_offered
from main2main.shims.guards import assigned_name, constant_of
from main2main.shims.marks import MARK
from main2main.upstream import PACKAGE


def without_leftovers(before: Source, job: Job) -> bytes | None:
    """One layer of them, since each may uncover more. None if there are none."""
    source = job.source(before.path)
    was_read = _reads(before)
    lost = {name for name, count in _reads(source).items() if count < was_read[name]} | was_read.keys() - _reads(source)

    def is_unused(binder: ast.AST) -> bool:
        name = bound_name(binder) or ""
        scope = scope_of(source, name, source.statement(binder) if isinstance(binder, ast.alias) else binder)
        read = any(not isinstance(use.ctx, ast.Store) for use in uses(source, name, scope))
        if read or isinstance(scope, ast.ClassDef) or not source.owns_lines(source.statement(binder)):
            return False
        return scope is not source.tree or not is_offered(job, source, name)

    for statement in source.all(ast.stmt):
        name, value = assigned_name(statement), getattr(statement, "value", None)
        if name and isinstance(value, ast.Name) and MARK.fullmatch(value.id):
            spare = is_unused(name)
        elif name and name.id in lost:
            is_inert = constant_of(statement) or not any(isinstance(each, ast.Call) for each in ast.walk(statement))
            is_private = name.id.startswith("_") or constant_of(statement) or source.function(statement)
            spare = bool(is_inert and is_private) and is_unused(name)
        elif isinstance(statement, Function | ast.ClassDef) and statement.name in lost:
            spare = statement.name.startswith("_") and not statement.decorator_list and is_unused(statement)
        else:
            spare = False
        if spare:
            return source.encode([deletion(source, statement)])
    aliases = {
        each for each in source.aliases if bound_name(each) in lost and is_unused(each) and not _is_wanted(source, each)
    }
    for statement in map(source.statement, sorted(aliases, key=source.start)):
        if aliases.issuperset(getattr(statement, "names", ())):
            return source.encode([deletion(source, statement)])
    return source.encode(edit_imports(source, aliases, [], job.width)) if aliases else None


def with_imports_in_order(before: Source, job: Job) -> bytes:
    """An import of upstream that has lost its guard joins the imports around it, unless their order may matter."""
    source = job.source(before.path)
    unguarded = {Import.of(before, alias) for each in _top_imports(before) for alias in each.names}
    for wanted in [Import.of(source, alias) for each in _top_imports(source) for alias in each.names]:
        if wanted not in unguarded and wanted.module.partition(".")[0] == PACKAGE:
            source = _reordered(source, wanted, job)
    return source.encode([])


def _top_imports(source: Source) -> list[ImportStatement]:
    return [each for each in source.tree.body if isinstance(each, ImportStatement)]


def _reordered(source: Source, wanted: Import, job: Job) -> Source:
    alias = next(alias for each in _top_imports(source) for alias in each.names if Import.of(source, alias) == wanted)
    statement, body = source.statement(alias), source.tree.body
    runs = (list(run) for _, run in itertools.groupby(body, lambda each: isinstance(each, ImportStatement)))
    run = next(run for run in runs if statement in run)
    text = source.text[source.start(run[0]) : source.next_line(source.end(run[-1]))]
    if len(run) == 1 or any(map(is_lazy, run)) or re.search(rf"[#;]|^import {job.plugin.package}", text, re.MULTILINE):
        return source
    is_alone = getattr(statement, "names", None) == [alias]
    taken = [deletion(source, statement)] if is_alone else edit_imports(source, [alias], [], job.width)
    source = Source(source.path, source.encode(taken))
    need = Need(source.tree.body[body.index(run[0])], wanted)
    return Source(source.path, source.encode(edit_imports(source, [], [need], job.width)))


def _reads(source: Source) -> Counter[str]:
    return Counter(each.id for each in source.all(ast.Name) if not isinstance(each.ctx, ast.Store))


def _is_wanted(source: Source, alias: ast.alias) -> bool:
    """Imported for its effect, or as the test of a `try`."""
    statement = source.statement(alias)
    start, end = source.lines(statement)
    return "F401" in source.text[start:end] or isinstance(source.parent(statement), ast.Try)


def deletion(source: Source, statement: ast.stmt) -> Splice:
    """With the comments on top, unless they may head several imports. Of the gaps around it, the wider stays."""
    start, end = source.lines(statement)
    block, text = source.block(statement), source.text
    if block == [statement] and block is not source.tree.body:
        return Splice(start, end, f"{source.indent(start)}pass\n")
    if not isinstance(statement, ImportStatement):
        start = source.comments_above(start) or start
    above = len(text[:start]) - len(text[:start].rstrip("\n")) - 1 if start else 0
    below = len(text[end:]) - len(text[end:].lstrip("\n"))
    if statement is block[-1]:
        return Splice(start - above, end, "")
    opens = statement is block[0] and (not start or block is not source.tree.body)
    return Splice(start, end + (below if opens else min(above, below)), "")
