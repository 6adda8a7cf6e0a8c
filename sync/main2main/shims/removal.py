"""Takes guards out of the plugin, with the flags that kept their answers and whatever only their branches used."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from functools import cache

from main2main.plugin import Plugin
from main2main.rewrites.job import Job
from main2main.rewrites.text.names import bindings, bound_name, scope_of
from main2main.rewrites.text.source import Source, Splice
from main2main.shims.folding import fold
from main2main.shims.guards import Guard, assigned_name, constant_of, is_import_of, readers
from main2main.shims.leftovers import with_imports_in_order, without_leftovers
from main2main.shims.marks import MARK, mark
from main2main.shims.reader import Reader

type _Splices = dict[Source, list[Splice]]


def remove(
    job: Reader, answers: Mapping[Guard, bool], also: Mapping[Source, Set[Splice]]
) -> tuple[Plugin, dict[Guard, str]]:
    """`also` are other edits to make on the way. Returns the plugin, and why some guards had to stay."""
    stuck: dict[Guard, str] = {}
    folded = cache(fold)  # a second round changes few files
    while True:
        guards = {number: guard for number, guard in enumerate(answers) if guard not in stuck}
        splices: _Splices = defaultdict(list, {source: list(each) for source, each in also.items()})
        for number, guard in guards.items():
            node = guard.node.handlers[0].type if isinstance(guard.node, ast.Try) else guard.node
            assert node
            splices[guard.source].append(guard.source.replacing(node, mark(number, answers[guard])))
        after = job
        changed: set[str] = set()
        while splices:
            after = after.with_files({source.path: folded(source.encode(each)) for source, each in splices.items()})
            changed |= {source.path for source in splices}
            splices = _propagated(job, after, sorted(changed), guards)
        # Once one file has dropped an import, the file that it came from may no longer need what was imported.
        while tidier := {path: new for path in changed if (new := without_leftovers(job.source(path), after))}:
            after = after.with_files(tidier)
        troubles = dict(_troubles(job, after, sorted(changed), guards))
        if not troubles:
            return after.plugin.with_files(
                {path: with_imports_in_order(job.source(path), after) for path in changed}
            ), stuck
        stuck |= troubles


def _propagated(before: Job, after: Job, paths: list[str], guards: Mapping[int, Guard]) -> _Splices:
    """Marks the reads of each variable whose value is known by now."""
    splices: _Splices = defaultdict(list)
    for source in map(after.source, paths):
        for statement in source.all(ast.stmt):
            name, value = assigned_name(statement), getattr(statement, "value", None)
            if name and isinstance(value, ast.Name) and MARK.fullmatch(value.id) and _is_sole(source, name):
                for other, use in readers(after, source, name):
                    splices[other].append(other.replacing(use, value.id))
        for binder, number in _narrowed(before.source(source.path), source, guards):
            constant = constant_of(source.statement(binder))
            if constant and constant.value is not None:
                splices[source].append(source.replacing(constant, mark(number, bool(constant.value))))
                continue
            for other, use in readers(after, source, binder):
                splices[other] += _presence_tests(other, use, number, present=constant is None)
    return {source: each for source, each in splices.items() if each}


def _is_sole(source: Source, binder: ast.Name | ast.alias) -> bool:
    name = bound_name(binder) or ""
    scope = scope_of(source, name, binder)
    rebound = any(name in each.names for each in source.all(ast.stmt) if isinstance(each, ast.Global | ast.Nonlocal))
    return bool(scope and not isinstance(scope, ast.ClassDef) and len(bindings(scope)[name]) == 1 and not rebound)


def _narrowed(before: Source, after: Source, guards: Mapping[int, Guard]) -> Iterator[tuple[ast.Name | ast.alias, int]]:
    """Module names such as `HAS_X`, or an `X` that was None on some revisions, of whose bindings one is left."""
    for name, old in bindings(before.tree).items():
        match bindings(after.tree).get(name):
            case [ast.Name() | ast.alias() as binder] if len(old) > 1:
                statement = after.statement(binder)
                was_optional = any(constant_of(before.statement(each)) for each in old)
                is_known = isinstance(binder, ast.alias) or constant_of(statement)
                if was_optional and is_known and statement in after.tree.body and _is_sole(after, binder):
                    owners = (number for number, guard in guards.items() if _binds(guard, before, name))
                    yield binder, next(owners, min(guards))


def _presence_tests(source: Source, use: ast.Name, number: int, *, present: bool) -> list[Splice]:
    match source.parent(use):
        case ast.Compare(_, [ast.Is() | ast.IsNot() as operator], [ast.Constant(None)]) as test:
            return [source.replacing(test, mark(number, present == isinstance(operator, ast.IsNot)))]
        case ast.BoolOp(ast.Or(), [_, ast.Tuple([])]) as entry if isinstance(source.parent(entry), ast.Tuple):
            return [source.replacing(entry, f"*(({use.id},) if {mark(number, present)} else ())")]
    return []


def _binds(guard: Guard, source: Source, name: str) -> bool:
    return any(its is source and name in bindings(ast.Module([each], [])) for its, each in guard.dependents)


def _troubles(before: Job, after: Job, paths: list[str], guards: Mapping[int, Guard]) -> Iterator[tuple[Guard, str]]:
    for path in paths:
        old, new = before.source(path), after.source(path)
        for found in MARK.finditer(new.text):
            yield guards[int(found[1])], "its answer is passed on, and a person should simplify what uses it"
        near = [guard for guard in guards.values() if any(source is old for source, _ in guard.dependents)]
        if _raises(new) and not _raises(old):
            yield from ((guard, "the module is only for older revisions: a person should delete it") for guard in near)
        gone = bindings(old.tree).keys() - bindings(new.tree).keys()
        imported = {
            name
            for name in gone
            for other in after.mentioning(name)
            if any(is_import_of(other, alias, new, name) for alias in other.aliases)
        }
        for name in sorted(imported | (_unbound(new) - _unbound(old))):
            for guard in [guard for guard in near if _binds(guard, old, name)] or near or guards.values():
                yield guard, f"other code uses `{name}` from the branch that would go"


def _raises(source: Source) -> bool:
    return any(isinstance(each, ast.Raise) for each in source.tree.body)


def _unbound(source: Source) -> set[str]:
    return {
        each.id for each in source.all(ast.Name) if scope_of(source, each.id, each) is None and not MARK.match(each.id)
    }
