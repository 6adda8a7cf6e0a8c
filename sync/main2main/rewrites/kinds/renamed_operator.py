"""A call through `torch.ops.vllm` follows an operator that is registered under a new name."""

import ast

from main2main.changes import Moved
from main2main.rewrites.fix import Fix
from main2main.rewrites.shims.guards import no_probe, rewrite_or_shim
from main2main.rewrites.text.names import dotted
from main2main.rewrites.unsure import Unsure
from main2main.upstream import PACKAGE


def renamed_operator(fix: Fix, change: Moved) -> str:
    """The change is that of the function behind the operator, which need not go by the operator's name."""
    node, old, new = fix.node(ast.expr), change.old.leaf, change.new.leaf
    callee = node.func if isinstance(node, ast.Call) else node
    is_operator = isinstance(callee, ast.Attribute) and dotted(callee) == f"torch.ops.{PACKAGE}.{old}"
    if not (is_operator and old != new and f'op_name="{new}"' in fix.job.step.new_module(change.new.module).text):
        raise Unsure("the fix does not follow from upstream's change alone")
    assert isinstance(callee, ast.Attribute)
    rewrite_or_shim(fix, fix.source, callee, [fix.source.renaming(callee, new)], no_probe)
    return f"calls the operator `{new}`"
