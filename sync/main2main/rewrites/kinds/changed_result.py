"""An assignment takes a result apart in its new form: `a, b = f()` becomes `a, b, _ = f()`, or `a = f()`."""

import ast
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from main2main.changes import TypeChanged
from main2main.rewrites.family import has_own_value
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.learning.annotations import results
from main2main.rewrites.learning.borrowing import Borrower
from main2main.rewrites.shims.guards import no_probe, rewrite_or_shim
from main2main.rewrites.text.layout import wrapped_targets
from main2main.rewrites.text.names import has_value, last_name, scope_of, uses
from main2main.rewrites.text.source import Function, Source
from main2main.rewrites.unsure import Unsure


@dataclass(frozen=True, slots=True)
class _Example:
    """The targets of one of upstream's own calls."""

    origin: Source
    function: Function
    old: list[ast.expr]
    new: list[ast.expr]


def changed_result(fix: Fix, change: TypeChanged) -> str:
    source, name = fix.source, change.place.leaf
    old, new = results(change.old), results(change.new)
    statement = source.statement(call := fix.node(ast.Call))
    if not _assigns(statement, name) or len(old) == len(new) or source.parent(call) is not statement:
        raise Unsure("the result is not simply assigned, or has changed in more than its length")
    assert isinstance(statement, ast.Assign)
    target = statement.targets[0]
    ours = _parts(target, len(old))
    if not ours or "#" in source.code(target):
        raise Unsure("the assignment does not name each part of the result")
    if any(fix.job.mentioning(f"def {name}(")) or has_own_value(fix.job, name):
        raise Unsure(f"the plugin has a `{name}` of its own, which may be the one that is called")
    examples = list(_examples(fix, name, len(old), len(new)))
    places = _places(old, new, [*((each.old, each.new) for each in examples), *_returns(fix, change, old, new)])
    for lost in (each for index, each in enumerate(ours) if index not in places):
        if not isinstance(lost, ast.Name) or _is_read(source, lost.id, lost):
            raise Unsure(f"upstream no longer returns `{plain(lost)}`, and the plugin uses it")
    kept = {places[index]: source.code(each) for index, each in enumerate(ours) if index in places}
    codes = [kept.get(index) or _new_target(fix, statement, ours, examples, index) for index in range(len(new))]
    splice = source.replacing(target, wrapped_targets(source, target, codes, fix.job.width))
    rewrite_or_shim(fix, source, statement, [splice], no_probe)
    return f"assigns the result to `{', '.join(codes)}`"


def _assigns(node: ast.AST, name: str) -> bool:
    match node:
        case ast.Assign([_], ast.Call(callee)):
            return last_name(callee) == name
    return False


def _parts(node: ast.expr, count: int) -> list[ast.expr]:
    """Nothing, if it is not written in that many parts."""
    parts = [node] if count == 1 else node.elts if isinstance(node, ast.Tuple | ast.List) else []
    return parts if len(parts) == count and not any(isinstance(each, ast.Starred) for each in parts) else []


def _examples(fix: Fix, name: str, old: int, new: int) -> Iterator[_Example]:
    def targets(function: Function, count: int) -> list[list[ast.expr]]:
        found = (each for each in ast.walk(function) if isinstance(each, ast.Assign) and _assigns(each, name))
        return [_parts(each.targets[0], count) for each in found]

    for before, after in fix.commit.changed(rf"\b{name}\("):
        for key in (key for key in before.functions if key in after.functions):
            were, are = targets(before.functions[key], old), targets(function := after.functions[key], new)
            pairs = zip(were, are, strict=True) if len(were) == len(are) else ()
            yield from (_Example(after, function, *pair) for pair in pairs if all(pair))


def _returns(fix: Fix, change: TypeChanged, *sides: list[str]) -> Iterator[tuple[list[ast.expr], list[ast.expr]]]:
    """What the function's last statement returned, and what it returns."""
    with fix.attempt():
        functions = fix.job.step.old_function(change.place), fix.job.step.new_function(change.place)
        match [function.body[-1] for _, function in functions]:
            case [ast.Return(ast.expr() as was), ast.Return(ast.expr() as now)]:
                yield _parts(was, len(sides[0])), _parts(now, len(sides[1]))


def _places(old: list[str], new: list[str], seen: list[tuple[list[ast.expr], list[ast.expr]]]) -> dict[int, int]:
    """Where each old part now is: the one way that suits the types, and the names that upstream gives them."""
    known = {
        (index, other)
        for were, are in seen
        for (index, was), (other, now) in itertools.product(enumerate(were), enumerate(are))
        if plain(was) == plain(now) != "_" and not isinstance(was, ast.Constant)
    }
    count = min(len(old), len(new))
    choices = itertools.product(*(itertools.combinations(range(len(each)), count) for each in (old, new)))
    ways = [dict(zip(*each, strict=True)) for each in choices]
    ways = [way for way in ways if known <= way.items() and all(old[index] == new[way[index]] for index in way)]
    if len(ways) != 1:
        raise Unsure("it is not plain which parts of the new result are the old ones")
    return ways[0]


def _new_target(fix: Fix, statement: ast.stmt, ours: list[ast.expr], examples: list[_Example], index: int) -> str:
    """What upstream keeps on an object is kept there too. Else it is dropped, unless the copied code needs it."""
    source, function = fix.source, fix.source.function(statement)
    for each in examples:
        theirs, is_twin = each.new[index], list(map(plain, each.old)) == list(map(plain, ours))
        if not isinstance(theirs, ast.Name):
            if not is_twin:
                raise Unsure(f"upstream keeps the new part of the result in `{plain(theirs)}`")
            borrower = Borrower(fix, each.origin, source, statement, shares=lambda it: has_value(source, it, statement))
            return borrower.code(theirs)
        if function and function.name == each.function.name and _is_read(each.origin, theirs.id, theirs):
            raise Unsure(f"upstream's `{function.name}` acts on the new `{theirs.id}`, which this one would ignore")
    if _is_read(source, "_", statement):
        raise Unsure("the code reads `_`, so the new part of the result cannot go there")
    return "_"


def _is_read(source: Source, name: str, at: ast.AST) -> bool:
    return any(isinstance(each.ctx, ast.Load) for each in uses(source, name, scope_of(source, name, at)))
