"""What upstream changed in a function is merged into the plugin's copy of it, with the imports that it needs."""

import ast
from collections.abc import Callable, Collection, Iterable

from main2main.changes import BodyChanged
from main2main.rewrites.family import built_as
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.borrowing import Borrower
from main2main.rewrites.merging.hazards import Merged, names, refuse_hazards
from main2main.rewrites.merging.release import guard_hunks, suits_release
from main2main.rewrites.merging.trees import Block, Merge
from main2main.rewrites.shims.guards import Probe, no_probe, runs_on_release
from main2main.rewrites.text.names import binders, bindings, last_name
from main2main.rewrites.text.source import Function, Splice
from main2main.rewrites.unsure import Unsure

type Sides = tuple[Block, Block, Block]
"""Upstream's old statements, its new ones, and the plugin's."""


def _bodies(base: Function, theirs: Function, ours: Function) -> Iterable[Sides]:
    return [(base.body, theirs.body, ours.body)]


def changed_copy(
    fix: Fix,
    change: BodyChanged,
    new_parameters: Collection[str] = (),
    probe: Probe = no_probe,
    parts: Callable[[Function, Function, Function], Iterable[Sides]] = _bodies,
) -> str:
    source, ours = fix.source, fix.definition()
    before, base = fix.job.step.old_function(change.old)
    after, theirs = fix.job.step.new_function(change.new)
    # A name that both versions of the old code use is the plugin's to define, even as something of its own.
    common = names([base]) & names([ours])

    def translate(node: ast.AST, at: ast.AST) -> list[Splice]:
        def shares(name: str) -> bool:
            return name in bindings(theirs) or (name in common and bool(binders(source, name, at)))

        return Borrower(fix, after, source, at, shares=shares, wary=True).splices(node)

    def stands_in(own: ast.expr, callee: ast.expr) -> bool:
        return isinstance(own, ast.Name) and last_name(callee) in built_as(fix.job, own.id)

    merge = Merge(before, after, source, translate, stands_in, fix.job.width)
    hunks = [hunk for sides in parts(base, theirs, ours) for hunk in merge.blocks(*sides)]
    if not hunks:
        raise Unsure("upstream's change is not in statements that the copy has")
    merged = Merged(fix, ours, before, base, after, theirs, hunks, new_parameters)
    refuse_hazards(merged)
    if runs_on_release(fix, source, ours) and not suits_release(merged, change.old):
        guard_hunks(merged, probe)
    else:
        fix.splice(source, *(each.splice for each in hunks))
    fix.is_merge = True
    return "merges upstream's change"
