"""Upstream's code reads `self.name`. In the plugin, that is only right if the code that keeps it runs too."""

import ast
import re
from collections.abc import Iterable

from main2main.rewrites.text.names import dotted
from main2main.rewrites.text.source import Function, Source
from main2main.rewrites.unsure import Unsure

# `nn.Module.__init__(self)` is the usual way to skip upstream's constructor.
_HANDS_ON = re.compile(r"(?<!Module)\.__init__\(")


def require_state(
    source: Source, at: ast.AST, attributes: Iterable[str], *, before: Source, after: Source, theirs: Function
) -> None:
    """`theirs` is upstream's function that reads the attributes, and `before` and `after` are its file."""
    for name in sorted(attributes):
        mention = re.compile(rf"\bself\.{name}\b")
        if mention.search(source.text) or f"def {name}(" in after.text:
            continue
        if _has_own_constructor(source, at):
            raise Unsure(f"the new code needs `self.{name}`, and the plugin does not run upstream's constructor")
        keepers = (after.function(each) for each in after.all(ast.Attribute) if dotted(each) == f"self.{name}")
        others = {each.name for each in keepers if each and each is not theirs} - {"__init__"}
        if others and not mention.search(before.text):
            raise Unsure(f"the new `self.{name}` is also kept by upstream's `{min(others)}`, which may not be run here")


def _has_own_constructor(source: Source, at: ast.AST) -> bool:
    if owner := source.enclosing(at, ast.ClassDef):
        constructor = source.functions.get(f"{owner.name}.__init__")
        return constructor is not None and not _HANDS_ON.search(source.code(constructor))
    return any(each.attr == "__init__" and isinstance(each.ctx, ast.Store) for each in source.all(ast.Attribute))
