"""`x.old` becomes `x.new`, and `module.name` follows the name into another module."""

import ast

from main2main.changes import Moved, Place
from main2main.findings import Kind
from main2main.rewrites.fix import Fix
from main2main.rewrites.kinds.removed_attribute import as_upstream_does
from main2main.rewrites.module_paths import follow_member, submodule
from main2main.rewrites.shims.guards import rewrite_or_shim, runs_on_release
from main2main.rewrites.shims.probes import attribute_probe, place_probe
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.names import binders, dotted
from main2main.rewrites.text.source import Source, span_of


def moved_attribute(fix: Fix, change: Moved) -> str:
    source, node, (old, new) = fix.source, fix.node(ast.Attribute), (change.old, change.new)
    fix.relies_on += [(source, span_of(each)) for each in _partners(source, node) if fix.job.finding_at(source, each)]
    stored = not isinstance(node.ctx, ast.Load)
    # While a patch stays on the old name, a use of the new one would go round it.
    patches = (each.site for each in fix.job.findings if each.kind is Kind.PATCH_TARGET_GONE and each.change == change)
    fix.relies_on += [(fix.job.source(each.file), each.span) for each in patches if not stored]
    # The release may well have both, and then it is still the old one that it reads.
    suits_both = not stored and has_on_release(fix, new)
    # A module under a new name is not found on its package until something imports it.
    if (new.name or node.attr == new.leaf) and _owner_has_it(fix, source, node, change):
        if node.attr == new.leaf:
            return "follows the import of its module"
        probe = None if suits_both else lambda: attribute_probe(fix, source, node, old, new)
        nodes = _all_in_statement(fix, node) if stored else [node]
        rewrite_or_shim(fix, source, node, [source.renaming(each, new.leaf) for each in nodes], probe)
    elif "." in old.name:
        return as_upstream_does(fix, node, old)
    else:
        if not new.name:
            follow_member(fix, source, node, old.module, new.module, shim=runs_on_release(fix, source, node))
        splice = source.replacing(node, _reach(fix, source, node, new))
        rewrite_or_shim(
            fix, source, node, [splice], None if suits_both else lambda: place_probe(fix, source, node, old, new)
        )
    return f"`{old.leaf}` is now `{new.leaf}`" if old.leaf != new.leaf else f"uses `{new}`"


def _partners(source: Source, node: ast.Attribute) -> list[ast.AST]:
    """The override that a `super()` call stands in, and the patches of a value that is saved to be put back."""
    same = (each for each in source.all(ast.Attribute) if each.attr == node.attr and dotted(each) == dotted(node))
    stores = [each for each in same if isinstance(each.ctx, ast.Store) and isinstance(node.ctx, ast.Load)]
    method = source.function(node)
    return [method] if method and method.name == node.attr else [*stores]


def _all_in_statement(fix: Fix, store: ast.Attribute) -> list[ast.Attribute]:
    """A shim repeats the statement that stores, so the reads in it follow along."""
    source, nodes = fix.source, [store]
    for node in ast.walk(source.statement(store)):
        finding = fix.job.finding_at(source, node) if isinstance(node, ast.Attribute) and node is not store else None
        if finding and finding.change == fix.finding.change and isinstance(node, ast.Attribute):
            nodes.append(node)
            fix.settles.append((source, node))
    return nodes


def has_on_release(fix: Fix, place: Place) -> bool:
    return fix.job.release is not None and fix.job.analyzer.exists(place, fix.job.release)


def _owner_has_it(fix: Fix, source: Source, node: ast.Attribute, change: Moved) -> bool:
    """Whether the new name is found on what stands before the dot, once the imports have been rewritten."""
    old_owner, new_owner = (str(place).rpartition(".")[0] for place in (change.old, change.new))
    if "." in change.old.name:
        sibling = Place(change.old.module, f"{change.old.name.rpartition('.')[0]}.{change.new.leaf}")
        same_class = old_owner.rpartition(".")[2] == new_owner.rpartition(".")[2]
        return same_class or fix.job.analyzer.exists(sibling, fix.job.after)
    root = (dotted(node.value) or "").partition(".")[0]
    findings = (fix.job.finding_at(source, each) for each in (node.value, *binders(source, root, node)))
    moves = [each.change for each in findings if each and isinstance(each.change, Moved)]
    owner = next((str(each.new) for each in moves if str(each.old) == old_owner), old_owner)
    return owner == new_owner


def _reach(fix: Fix, source: Source, node: ast.Attribute, new: Place) -> str:
    """As the site did: by the full path, or else by the module's short name, as late as the site's own import."""
    root = (dotted(node.value) or "").partition(".")[0]
    aliases = [each for each in binders(source, root, node) if isinstance(each, ast.alias)]
    near = source.statement(aliases[0]) if aliases else None
    in_full = root == new.module.partition(".")[0]
    if in_full and not new.name:
        # A package does not load the modules in it.
        inner = submodule(fix, source, node, new.module)[1]
        if fix.refer(source, Import(inner), node, near) == inner:
            return new.module
    wanted = Import(new.module) if in_full else Import(*new.module.rsplit(".", 1))
    return ".".join(filter(None, [fix.refer(source, wanted, node, near), new.name]))
