"""Upstream adds and deletes branches for the values that it has. The plugin may have others."""

import ast
from collections.abc import Iterable, Iterator

from main2main.rewrites.family import has_own_value
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.text.names import dotted, names_in
from main2main.rewrites.text.source import Function


def lost_branches(fix: Fix, base: Function, theirs: Function, ours: Function, lost: list[ast.AST]) -> Iterator[str]:
    """A test that upstream no longer needs may be what the plugin steers by."""
    dropped = _attributes(_tests([base])) - _attributes([theirs])
    tested = {each for test in _tests([ours]) for each in ast.walk(test)}
    gone = (each for node in lost for each in ast.walk(node) if each in tested)
    for name in sorted(dropped & {each.attr for each in gone if isinstance(each, ast.Attribute)}):
        for each in (name, *sorted(_behind(fix, name))):
            if has_own_value(fix.job, each):
                yield f"upstream no longer tests `{name}` there, and the plugin has its own value for `{each}`"


def idle_branches(base: Function, ours: Function, taken: list[ast.AST]) -> Iterator[str]:
    """A new test of a variable that the copy has fixed is for the cases that the copy does without."""
    were, own = _values(base), _values(ours)
    known = set(map(plain, _tests([base])))
    for name in sorted({each.id for test in _tests(taken) if plain(test) not in known for each in names_in(test)}):
        match were.get(name), own.get(name):
            case [ast.Call()], [ast.Name() | ast.Constant() as value]:
                yield f"upstream's new code tests `{name}`, which the copy has fixed as `{plain(value)}`"


def _tests(nodes: Iterable[ast.AST]) -> list[ast.expr]:
    return [each.test for node in nodes for each in ast.walk(node) if isinstance(each, ast.If | ast.IfExp)]


def _attributes(nodes: Iterable[ast.AST]) -> set[str]:
    return {each.attr for node in nodes for each in ast.walk(node) if isinstance(each, ast.Attribute)}


def _behind(fix: Fix, name: str) -> set[str]:
    """What a property or method of that name read, if the commit changed it."""
    files = fix.commit.were(rf"def {name}\(")
    return _attributes(each for before in files for each in before.functions.values() if each.name == name)


def _values(function: Function) -> dict[str | None, list[ast.expr]]:
    found: dict[str | None, list[ast.expr]] = {}
    for node in ast.walk(function):
        if isinstance(node, ast.Assign):
            found.setdefault(dotted(node.targets[0]), []).append(node.value)
    return found
