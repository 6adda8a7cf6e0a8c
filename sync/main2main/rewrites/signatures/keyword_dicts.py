"""A keyword goes from a dictionary that is only there to be passed as `**`."""

import ast
from functools import partial

from main2main.rewrites.fix import Fix
from main2main.rewrites.shims.guards import rewrite_or_shim
from main2main.rewrites.shims.probes import parameter_probe
from main2main.rewrites.signatures.calls import Respelled
from main2main.rewrites.signatures.wording import described
from main2main.rewrites.text.names import uses
from main2main.rewrites.text.source import Source, Splice
from main2main.rewrites.unsure import Unsure

_ELSEWHERE = "the argument that no longer fits is not written in the call itself"


def drop_keys(fix: Fix, call: Respelled) -> str:
    source, old, new = call.source, call.old, call.new
    if any(not old.get(name) for name in new.names):
        raise Unsure(_ELSEWHERE)
    display = _display(source, call.call)
    dropped: dict[str, Splice] = {}
    for key, value in zip(display.keys, display.values, strict=True):
        if not (isinstance(key, ast.Constant) and isinstance(key.value, str)):
            raise Unsure(_ELSEWHERE)
        if old.get(key.value) and not new.get(key.value):
            call.require_droppable(key.value, value)
            dropped[key.value] = _without_lines(source, key, value)
    if not dropped:
        raise Unsure(_ELSEWHERE)
    probe = partial(parameter_probe, fix, source, call.call, call.precedents.change.place, old, new)
    rewrite_or_shim(fix, source, source.statement(display), list(dropped.values()), probe)
    return described({"no longer passes": dropped})


def _display(source: Source, call: ast.Call) -> ast.Dict:
    """The one value of a local variable that nothing but the call reads."""
    function = source.function(call)
    match [each.value for each in call.keywords if not each.arg]:
        case [ast.Name(name) as splat] if function:
            match [source.parent(each) for each in uses(source, name, function) if each is not splat]:
                case [ast.Assign([_], ast.Dict() as display)]:
                    return display
    raise Unsure(_ELSEWHERE)


def _without_lines(source: Source, key: ast.expr, value: ast.expr) -> Splice:
    start, end = source.line_start(source.start(key)), source.next_line(source.end(value))
    around = source.text[start : source.start(key)] + source.text[source.end(value) : end]
    if around.partition("#")[0].strip() not in ("", ","):
        raise Unsure("the key that has to go shares its line with other code")
    return Splice(start, end, "")
