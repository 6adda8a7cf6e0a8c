"""A class attribute that a subclass sets for upstream to read follows its new name."""

import ast

from main2main.changes import Moved
from main2main.rewrites.fix import Fix
from main2main.rewrites.shims.guards import runs_on_release
from main2main.rewrites.text.names import bindings
from main2main.rewrites.unsure import Unsure

_SPELLINGS = (ast.Attribute, "attr"), (ast.Name, "id"), (ast.keyword, "arg"), (ast.Constant, "value")


def renamed_setting(fix: Fix, change: Moved) -> str:
    source, node, job = fix.source, fix.node(ast.Name), fix.job
    owner, new = source.enclosing(node, ast.ClassDef), change.new.leaf
    if owner is None or new in bindings(owner) or runs_on_release(fix, source, node):
        raise Unsure(f"the class needs `{node.id}` beside `{new}`")
    # While the class declares the old name, the plugin's own uses of it work, and so have no findings to follow.
    for file in job.mentioning(node.id):
        uses = (each for kind, part in _SPELLINGS for each in file.all(kind) if getattr(each, part) == node.id)
        if not all(job.finding_at(file, each) for each in uses):
            raise Unsure(f"{file.path} uses `{node.id}` too")
    fix.splice(source, source.replacing(node, new))
    return f"sets `{new}`"
