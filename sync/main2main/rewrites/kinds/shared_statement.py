"""A statement that the plugin took from a method, without copying the rest, changes as it did upstream."""

import ast
from collections.abc import Iterator
from functools import partial

from main2main.changes import BodyChanged, StatementChanged
from main2main.rewrites.fix import Fix
from main2main.rewrites.kinds.changed_copy import Sides, changed_copy
from main2main.rewrites.learning.alignment import align, plain
from main2main.rewrites.learning.rebinding import rebound
from main2main.rewrites.text.source import Function
from main2main.rewrites.unsure import Unsure


def shared_statement(fix: Fix, change: StatementChanged) -> str:
    return changed_copy(fix, BodyChanged(change.place, change.place), parts=partial(_shared, fix.finding.site.line))


def _shared(line: int, base: Function, theirs: Function, ours: Function) -> Iterator[Sides]:
    """Each place where the plugin has the statement of that line, if upstream gave it one successor."""
    own = _simple(ours)
    found = {plain(each) for each in own if each.lineno <= line <= (each.end_lineno or 0)}
    pairs = [(old, new) for old, new in align(_simple(base), _simple(theirs)).items() if plain(old) in found]
    if len({plain(new) for _, new in pairs}) == 1:
        old, new = pairs[0]
        if name := rebound(base, theirs, new, apart_from=[each for pair in pairs for each in pair]):
            raise Unsure(f"upstream also changed what `{name}` holds, in another statement")
        yield from (([old], [new], [each]) for each in own if plain(each) in found)


def _simple(function: Function) -> list[ast.stmt]:
    found = (each for each in ast.walk(function) if isinstance(each, ast.stmt) and not hasattr(each, "body"))
    return sorted(found, key=lambda each: each.lineno)
