"""An attribute that holds another kind of value is read as upstream now reads it: `x.cache[0]` becomes `x.cache`."""

import ast

from main2main.changes import TypeChanged
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.idioms import respell
from main2main.rewrites.shims.guards import no_probe, rewrite_or_shim
from main2main.rewrites.text.layout import expression
from main2main.rewrites.text.names import last_name
from main2main.rewrites.unsure import Unsure


def changed_type(fix: Fix, change: TypeChanged) -> str:
    source, node = fix.source, fix.node(ast.Attribute)
    whole, splice = respell(fix, node, node.attr, member=True)
    if not any(last_name(each) == node.attr for each in ast.walk(expression(splice.text))):
        raise Unsure("upstream now keeps this value somewhere else, and the plugin's code may not keep it current")
    rewrite_or_shim(fix, source, whole, [splice], no_probe)
    return f"reads `{splice.text}`, as upstream does"
