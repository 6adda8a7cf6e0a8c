"""`self.spec.size` becomes `self.size` where upstream's own version of the function went the same way."""

import ast

from main2main.changes import Place
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.state import require_state
from main2main.rewrites.text.names import dotted
from main2main.rewrites.text.source import Function, Splice
from main2main.rewrites.unsure import Unsure


def shorter_chain(fix: Fix, node: ast.Attribute) -> Splice:
    job, source, ours = fix.job, fix.source, fix.source.function(node)
    old, new = dotted(node) or "", f"self.{node.attr}"
    if ours and old.startswith("self.") and old != new and isinstance(node.ctx, ast.Load):
        for before, after in fix.commit.changed(rf"{old}\b"):
            for key in sorted(before.functions.keys() & after.functions.keys()):
                owner, _, name = key.rpartition(".")
                if name != ours.name or not owner or owner not in source.text:
                    continue
                were, are = _paths(before.functions[key]), _paths(theirs := after.functions[key])
                constructor = Place(after.module, f"{owner}.__init__")
                if old in were - are and new in are - were and not job.analyzer.replacements(job.plugin, constructor):
                    if source.enclosing(node, ast.ClassDef):
                        require_state(source, node, [node.attr], before=before, after=after, theirs=theirs)
                    if new in _paths(after.functions.get(constructor.name)) and new not in source.text:
                        return source.replacing(node, new)
    raise Unsure("upstream's version of the function did not shorten the chain")


def _paths(function: Function | None) -> set[str | None]:
    return set(map(dotted, ast.walk(function))) if function else set()
