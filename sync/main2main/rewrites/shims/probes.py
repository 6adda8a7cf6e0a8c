"""Tests of upstream's features that need only the standard library.

Where it can, a probe looks for the release's form. That never changes, while main's may again, and then a probe for
it would take main for the release.
"""

import ast
import re

from main2main.changes import Place
from main2main.rewrites.fix import Fix
from main2main.rewrites.shims.guards import Test, no_probe
from main2main.rewrites.text.imports import Import, ImportStatement, Need
from main2main.rewrites.text.names import binders, dotted, is_super
from main2main.rewrites.text.source import Source, is_lazy
from main2main.signature import Signature


def attribute_probe(fix: Fix, source: Source, node: ast.Attribute, old: Place, new: Place | None) -> Test:
    """Asks the very object, which also knows what its constructor set."""
    if (dotted(node.value) or is_super(node.value)) and not fix.job.analyzer.exists(old, fix.job.after):
        return Test(f'hasattr({source.code(node.value)}, "{old.leaf}")', on_release=True)
    return place_probe(fix, source, node, old, new)


def place_probe(fix: Fix, source: Source, at: ast.AST, old: Place, new: Place | None) -> Test:
    """Looks for the old place or, failing that, for the new one."""
    job = fix.job
    assert job.release
    for place, having, lacking in ((old, job.release, job.after), (new, job.after, job.release)):
        if place is None or job.analyzer.exists(place, lacking) or not job.analyzer.exists(place, having):
            continue
        on_release = having is job.release
        if not job.analyzer.exists(Place(place.module), lacking):
            # `find_spec` raises if a package above the module is missing.
            module = place.module
            while not job.analyzer.exists(Place(parent := module.rpartition(".")[0]), lacking):
                module = parent
            util = fix.refer(source, Import("importlib.util"), at)
            return Test(f'{util}.find_spec("{module}") is not None', on_release)
        owner = Place(place.module, place.name.rpartition(".")[0])
        member = bool(owner.name)
        if job.analyzer.exists(owner, lacking) and (not member or job.analyzer.source(place, having)):
            return Test(f'hasattr({_spelled(fix, source, owner, at)}, "{place.leaf}")', on_release)
    return no_probe()


def parameter_probe(fix: Fix, source: Source, at: ast.AST, place: Place, old: Signature, new: Signature) -> Test:
    """Looks for a parameter that only one revision has. `inspect` is slow, so a constant holds the answer."""
    differences = [(name, True) for name in old.names if not new.get(name)]
    differences += [(name, False) for name in new.names if not old.get(name)]
    if not differences:
        return no_probe()
    parameter, on_release = differences[0]
    place = Place(place.module, place.name.removesuffix(".__init__"))
    callee = dotted(at.func) if isinstance(at, ast.Call) else None
    if not (callee and any(isinstance(each, ast.alias) for each in binders(source, callee.partition(".")[0], at))):
        callee = None
    if callee is None or callee.startswith("torch.ops."):
        if fix.job.release and not fix.job.analyzer.exists(place, fix.job.release):
            return no_probe()
        callee = _spelled(fix, source, place, at)
    code = f'"{parameter}" in {fix.refer(source, Import("inspect"), at)}.signature({callee}).parameters'
    root = callee.partition(".")[0]
    origins = [source.statement(each) if isinstance(each, ast.alias) else each for each in binders(source, root, at)]
    origins += [need.near for its, need in fix.needs if its is source and need.what and need.what.spelling == root]
    if any(source.function(each) or is_lazy(each) for each in origins):
        return Test(code, on_release)
    name = "_" + re.sub(r"(?<=[a-z])(?=[A-Z])", "_", f"{place.leaf.strip('_')}_takes_{parameter}").upper()
    if not binders(source, name, at):
        line = f"{name} = {code}\n"
        if len(line) > fix.job.width:
            line = f"{name} = (\n{source.indent_step}{code}\n)\n"
        fix.needs.append((source, Need(_below_imports(source, root, at), lines=line)))
    elif source.start(binders(source, name, at)[0]) > source.start(at) or code not in source.text:
        return Test(code, on_release)
    return Test(name, on_release)


def _spelled(fix: Fix, source: Source, place: Place, at: ast.AST) -> str:
    """The place as an expression. A file that is careful to import upstream late stays so."""
    first, dot, rest = place.name.partition(".")
    wanted = Import(place.module, first) if first else Import(*place.module.rsplit(".", 1))
    owner = source.enclosing(at, ast.ClassDef)
    eager = (Import.of(source, each) for each in source.aliases if source.parent(source.parent(each)) is source.tree)
    loaded = (owner and owner.bases) or any(each.module == place.module for each in eager)
    near = None if loaded or not source.function(at) else source.statement(at)
    return fix.refer(source, wanted, at, near) + dot + rest


def _below_imports(source: Source, name: str, at: ast.AST) -> ast.stmt:
    """The anchor for a constant that needs the name, and that is needed at the node."""
    earlier = [each for each in source.tree.body if source.start(each) <= source.start(at)]
    bound = max((source.end(each) for each in binders(source, name, at)), default=0)
    later = [each for each in earlier if source.end(each) >= bound]
    imports = [each for each in later if isinstance(each, ImportStatement)]
    return (
        imports[-1] if imports else later[bool(bound)] if bound else earlier[ast.get_docstring(source.tree) is not None]
    )
