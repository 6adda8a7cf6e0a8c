"""`Layer.select(x, top_k)` becomes `layer.select(x)` where a static method became one that asks its object."""

import ast
from dataclasses import replace

from main2main.changes import SignatureChanged
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.learning.precedents import Precedents
from main2main.rewrites.shims.guards import no_probe, rewrite_or_shim
from main2main.rewrites.signatures.calls import Respelled
from main2main.rewrites.text.names import binders, names_in
from main2main.rewrites.unsure import Unsure


def needs_object(change: SignatureChanged) -> bool:
    return change.new.names[:1] == ["self"] != change.old.names[:1]


def call_on_object(fix: Fix, node: ast.Call, change: SignatureChanged) -> str:
    """Only if the object, and all that it now knows by itself, reach the caller as they reached upstream's."""
    source, precedents = fix.source, Precedents(fix, replace(change, new=change.new.bound()))
    receivers = {plain(getattr(each.new_call.func, "value", each.new_call)) for each in precedents.all} - {"self"}

    def is_given(name: str) -> bool:
        return [type(each) for each in binders(source, name, node)] == [ast.arg]

    if len(receivers) != 1 or not is_given(receiver := min(receivers)) or not isinstance(node.func, ast.Attribute):
        raise Unsure("it is no longer a static method, and upstream's own calls show no one object to call it on")
    call = Respelled(precedents, source, node, *precedents.signatures)
    for name, value in call.dropped.items():
        theirs = {plain(each.old[name]) for each in precedents.all if name in each.old}
        if plain(value) not in theirs or not names_in(value) or not all(is_given(each.id) for each in names_in(value)):
            raise Unsure(f"`{receiver}` now has its own `{name}`, which may not be what the call passes")
    splices = [source.replacing(node.func.value, receiver), call.splice(call.best())]
    rewrite_or_shim(fix, source, node, splices, no_probe)
    return f"calls it on `{receiver}`, as upstream does"
