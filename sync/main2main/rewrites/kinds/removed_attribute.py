"""An attribute that is gone gives way to what upstream uses instead, or is stored by the plugin's own constructor."""

import ast

from main2main.changes import Place, Removed
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.learning.arguments import bind
from main2main.rewrites.learning.chains import shorter_chain
from main2main.rewrites.learning.deletions import delete_statement
from main2main.rewrites.learning.idioms import respell
from main2main.rewrites.learning.inlining import inline, inline_member
from main2main.rewrites.shims.guards import rewrite_or_shim
from main2main.rewrites.shims.probes import attribute_probe
from main2main.rewrites.text.names import dotted, is_super
from main2main.rewrites.text.source import Splice
from main2main.rewrites.unsure import Unsure
from main2main.signature import Signature


def removed_attribute(fix: Fix, change: Removed) -> str:
    node = fix.node(ast.Attribute)
    with fix.attempt():
        return _store_argument(fix, node, change.old)
    with fix.attempt():
        return as_upstream_does(fix, node, change.old)
    with fix.attempt():
        splice = inline_member(fix, node) if "." in change.old.name else inline(fix, node, change.old, None)
        fix.splice(fix.source, splice)
        return f"uses `{splice.text}`, which is what it stood for"
    with fix.attempt():
        return _instead(fix, node, change.old, node, shorter_chain(fix, node))
    with fix.attempt():
        return delete_statement(fix, node)
    return as_upstream_does(fix, node, change.old)  # to say why not


def as_upstream_does(fix: Fix, node: ast.Attribute, old: Place) -> str:
    return _instead(fix, node, old, *respell(fix, node, node.attr, member="." in old.name))


def _instead(fix: Fix, node: ast.Attribute, old: Place, whole: ast.expr, splice: Splice) -> str:
    source = fix.source
    rewrite_or_shim(fix, source, whole, [splice], lambda: attribute_probe(fix, source, node, old, None))
    return f"uses `{splice.text}`, as upstream does"


def _store_argument(fix: Fix, node: ast.Attribute, old: Place) -> str:
    """The base class still takes the argument, and has only stopped keeping it."""
    source, owner = fix.source, fix.source.enclosing(node, ast.ClassDef)
    place = Place(old.module, old.name.rpartition(".")[0] + ".__init__")
    origin, base = fix.commit.old_function(place)
    stores = [each for each in origin.all(ast.Attribute) if each.attr == node.attr and isinstance(each.ctx, ast.Store)]
    kept = f"self.{node.attr} = {node.attr}" in map(plain, base.body) and len(stores) == 1
    signature = Signature.of(fix.commit.new_function(place)[1].args).bound()
    constructor = source.functions.get(f"{owner.name}.__init__") if owner else None
    if kept and constructor and dotted(node.value) == "self":
        for statement in constructor.body:
            match statement:
                case ast.Expr(ast.Call(ast.Attribute(receiver, "__init__"), args, keywords)) if is_super(receiver):
                    value = (bind(args, keywords, signature) or {}).get(node.attr)
                    if value is None and node.attr in Signature.of(constructor.args).names:
                        value = next((each for each in args if dotted(each) == node.attr), None)
                    if value and dotted(value):
                        line = f"{source.indent(source.start(statement))}self.{node.attr} = {dotted(value)}\n"
                        fix.splice(source, source.below(statement, line))
                        return f"stores `{node.attr}` itself"
    raise Unsure("the constructor does not hand it to the base class")
