"""A name in a string follows its symbol: a `mock.patch` or `graft` target, a class path, or the name in `getattr`."""

import ast

from main2main.changes import Moved, Place
from main2main.findings import Kind
from main2main.rewrites.fix import Fix
from main2main.rewrites.kinds.moved_attribute import has_on_release
from main2main.rewrites.shims.guards import rewrite_or_shim
from main2main.rewrites.shims.probes import place_probe
from main2main.rewrites.text.names import last_name
from main2main.rewrites.unsure import Unsure

_PATCHERS = ("patch", "setattr", "replace", "wrap", "edit")


def moved_string(fix: Fix, change: Moved) -> str:
    source, node = fix.source, fix.node(ast.Constant)
    old = str(node.value)
    new = _followed(fix, old, change)
    call = source.enclosing(node, ast.Call)
    patches = fix.finding.kind is Kind.PATCH_TARGET_GONE or (call is not None and last_name(call.func) in _PATCHERS)
    code = source.code(node)
    # A long path may be written as several strings in a row.
    code = code.replace(old, new) if old in code else f"{code[-1]}{new}{code[-1]}"
    suits_both = not patches and has_on_release(fix, change.new)
    probe = None if suits_both else lambda: place_probe(fix, source, node, change.old, change.new)
    rewrite_or_shim(fix, source, node, [source.replacing(node, code)], probe)
    return f"names `{new}`"


def _followed(fix: Fix, text: str, change: Moved) -> str:
    old, new = change.old, change.new
    if text == old.leaf:
        sibling = Place(old.module, old.name.removesuffix(old.leaf) + new.leaf)
        if old.leaf == new.leaf or not fix.job.analyzer.exists(sibling, fix.job.after):
            raise Unsure(f"it has moved to `{new}`, and the string holds only its name")
        return new.leaf
    path = text.replace(":", ".")
    if not f"{path}.".startswith(f"{old}."):
        raise Unsure(f"the string reaches `{old}` by another path")
    path = str(new) + path.removeprefix(str(old))
    if ":" not in text:
        return path
    module = new.module if new.name else new.module + text.partition(":")[0].removeprefix(str(old))
    return f"{module}:{path.removeprefix(module + '.')}"
