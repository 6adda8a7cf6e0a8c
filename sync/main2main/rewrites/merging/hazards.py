"""A merge without conflicts can still be wrong. These are the ways that can be seen."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from main2main.changes import Place
from main2main.rewrites.family import built_as, calls_of
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.learning.state import require_state
from main2main.rewrites.merging.branches import idle_branches, lost_branches
from main2main.rewrites.merging.trees import Hunk
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.names import bindings, bound_name, dotted, last_name, names_in
from main2main.rewrites.text.source import Function, Source
from main2main.rewrites.unsure import Unsure
from main2main.signature import Signature
from main2main.upstream import PACKAGE

_DEVICE_CODE = re.compile(r"torch\.cuda|torch\.ops\.|triton|_kernels?\b|[._]ops\b|\.kernels\b")


@dataclass(frozen=True)
class Merged:
    """A merge that is about to be made."""

    fix: Fix
    ours: Function
    before: Source
    base: Function
    after: Source
    theirs: Function
    hunks: Sequence[Hunk]
    new_parameters: Collection[str]
    """What the copy is given by the same edit."""

    @property
    def taken(self) -> list[ast.AST]:
        return [node for hunk in self.hunks for node in hunk.taken]

    @property
    def lost(self) -> list[ast.AST]:
        return [node for hunk in self.hunks for node in hunk.lost]


def refuse_hazards(merged: Merged) -> None:
    for hazard in (
        _fork,
        _variables,
        _interface,
        _own_callees,
        _dropped_effects,
        _device_code,
        _new_methods,
        _lost_state,
        _lost_writes,
        _branches,
    ):
        for why in hazard(merged):
            raise Unsure(why)
    taken = _own_attributes(merged.taken)
    read = {each.attr for each in taken} - _stored(taken)
    require_state(merged.fix.source, merged.ours, read, before=merged.before, after=merged.after, theirs=merged.theirs)


def _fork(merged: Merged) -> Iterator[str]:
    """A class that only looks like upstream's works with the plugin's own code, which upstream has not changed."""
    owner = merged.fix.source.enclosing(merged.ours, ast.ClassDef)
    if owner and not owner.bases and not any(merged.fix.job.mentioning(merged.before.module)):
        yield f"`{owner.name}` is the plugin's own class, and nothing ties it to `{merged.before.module}`"


def _variables(merged: Merged) -> Iterator[str]:
    """Each side's lines must find the variables that they read, and must not share one by accident."""
    source, ours, given = merged.fix.source, merged.ours, set(merged.new_parameters)
    for name in sorted((_bound(merged.taken) - bindings(merged.base).keys()) & (names([ours]) | bindings(ours).keys())):
        yield f"upstream's new `{name}` is a name that the copy uses for something of its own"
    start, end = source.lines(ours)
    code = source.between(start, end, [each.splice for each in merged.hunks])
    tree = ast.parse("if True:\n" * bool(source.indent(start)) + code)
    result = next(each for each in ast.walk(tree) if isinstance(each, Function))
    wanted = (names(merged.taken) & bindings(merged.theirs).keys()) | (names([result]) & bindings(ours).keys())
    for name in sorted(wanted - bindings(result).keys() - given):
        yield f"after the merge, the copy would read `{name}` without setting it"
    upstreams = {plain(each) for each in _all([merged.base]) if isinstance(each, ast.stmt)}
    simple = (each for each in _all([ours]) if isinstance(each, ast.stmt) and not hasattr(each, "body"))
    own = names(each for each in simple if plain(each) not in upstreams)
    for name in sorted((_bound(merged.lost) - _bound(merged.taken)) & own):
        yield f"upstream no longer sets `{name}` there, and the copy's own lines use it"


def _interface(merged: Merged) -> Iterator[str]:
    """The body cannot go ahead of the parameters, nor of the plugin's own callers."""
    old, new, own = (Signature.of(each.args).names for each in (merged.base, merged.theirs, merged.ours))
    in_step = [name for name in own if name in old + new] == [name for name in new if name in own or name not in old]
    if old != new and not (in_step or merged.new_parameters):
        yield "upstream changed the function's parameters along with its body"
    if _results(merged.base) != _results(merged.theirs) and any(
        calls_of(merged.fix.job, merged.fix.source, merged.ours)
    ):
        yield "upstream changed what the function returns, and the plugin calls its copy"


def _results(function: Function) -> object:
    values = [each.value for each in ast.walk(function) if isinstance(each, ast.Return)]
    lengths = {len(each.elts) for each in values if isinstance(each, ast.Tuple)}
    return function.returns and plain(function.returns), lengths


def _own_callees(merged: Merged) -> Iterator[str]:
    """Upstream's new arguments are not for the plugin's own version of a function."""
    fix, source = merged.fix, merged.fix.source
    edited = (each for hunk in merged.hunks if hunk.within for each in (hunk.within, *source.around(hunk.within)))
    known = set(map(plain, _calls(merged.lost)))
    for call in (*(each for each in edited if isinstance(each, ast.Call)), *_calls(merged.taken)):
        callee = _callee(call)
        if isinstance(callee, ast.Name):
            found = bindings(source.tree).get(callee.id, [])
            modules = [Import.of(source, each).module for each in found if isinstance(each, ast.alias)]
            own = len(modules) < len(found) or any(each.startswith(fix.job.plugin.package) for each in modules)
            own = (own and not built_as(fix.job, callee.id)) or any(_is_patched(merged, each) for each in found)
        else:
            own = callee in _own_attributes([callee]) and any(fix.job.mentioning(f"def {last_name(callee)}("))
        if own and (call.args or call.keywords) and plain(call) not in known:
            yield f"upstream changed a call of `{last_name(callee)}`, of which the plugin has its own version"


def _is_patched(merged: Merged, binder: ast.AST) -> bool:
    """A class that the file imports from upstream, and whose constructor the plugin has replaced."""
    its = Import.of(merged.fix.source, binder) if isinstance(binder, ast.alias) else None
    job = merged.fix.job
    return bool(its and job.analyzer.replacements(job.plugin, Place(its.module, f"{its.name}.__init__")))


def _dropped_effects(merged: Merged) -> Iterator[str]:
    """A call that goes with nothing in its place has often moved into code that the plugin does not run."""
    kept = {last_name(_callee(each)) for each in _calls([merged.theirs])}
    for hunk in (each for each in merged.hunks if not each.taken):
        for node in _all(hunk.lost):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                name = last_name(_callee(node.value))
                if name not in kept and not plain(node).startswith(("logger.", "print(", "warnings.")):
                    yield f"upstream no longer calls `{name}` there, and the plugin may not run the code that does"


def _device_code(merged: Merged) -> Iterator[str]:
    """A copy is often there to keep upstream's kernels out, so it gets no new way into them."""
    known = {dotted(_callee(each)) for each in _calls([merged.base])}
    for call in _calls(merged.taken):
        callee = _callee(call)
        if dotted(callee) not in known and _DEVICE_CODE.search(_code_behind(merged, callee)):
            yield f"upstream now calls `{last_name(callee)}`, which runs kernels that may not suit the plugin's device"


def _code_behind(merged: Merged, callee: ast.expr) -> str:
    """An upstream function's code, with the places that its names are imported from."""
    after, job, name = merged.after, merged.fix.job, last_name(callee)
    near = isinstance(callee, ast.Name) or _own_attributes([callee]) == [callee]
    bodies = [each for each in after.functions.values() if near and each.name == name]
    used = names([callee, *bodies])
    imports = [Import.of(after, each) for each in after.aliases if bound_name(each) in used]
    imported = (Place(each.module, each.name) for each in imports if each.spelling == dotted(callee))
    elsewhere = (job.analyzer.source(each, job.after) or "" for each in imported if each.module.startswith(PACKAGE))
    return "\n".join([plain(callee), *map(plain, bodies), *(each.target for each in imports), *elsewhere])


def _new_methods(merged: Merged) -> Iterator[str]:
    """A method that came with the change was written for upstream's objects, and the plugin may pass its own."""
    own = _own_attributes(merged.taken)
    for callee in map(_callee, _calls(merged.taken)):
        if isinstance(callee, ast.Attribute) and callee not in own and callee.attr in merged.fix.commit.added_methods:
            yield f"upstream now leaves this to a new method, `{callee.attr}`, which may not suit the plugin's objects"


def _lost_state(merged: Merged) -> Iterator[str]:
    lost = _own_attributes(merged.lost)
    for name in sorted(_stored(lost) - _stored(_own_attributes(merged.taken))):
        mentions = (each for source in merged.fix.job.mentioning(name) for each in source.all(ast.Attribute))
        if any(each.attr == name and each not in lost for each in mentions):
            yield f"upstream no longer sets `self.{name}` there, and the plugin uses it"


def _lost_writes(merged: Merged) -> Iterator[str]:
    """Upstream can spare one write because of another, which the copy may lack."""
    lost = set(_all(merged.lost))
    kept = _written(each for each in _all([merged.ours, *merged.taken]) if each not in lost)
    for target in sorted((_written(lost) & _written(_all([merged.theirs]))) - kept):
        yield f"upstream now changes `{target}` only in a statement that the copy does not have"


def _branches(merged: Merged) -> Iterator[str]:
    yield from lost_branches(merged.fix, merged.base, merged.theirs, merged.ours, merged.lost)
    yield from idle_branches(merged.base, merged.ours, merged.taken)


def _written(nodes: Iterable[ast.AST]) -> set[str]:
    """The attributes that are assigned, or changed through a subscript."""
    places = (each for each in nodes if isinstance(each, ast.Attribute | ast.Subscript))
    targets = (each for each in places if not isinstance(each.ctx, ast.Load))
    wholes = (each.value if isinstance(each, ast.Subscript) else each for each in targets)
    return {plain(each) for each in wholes if isinstance(each, ast.Attribute)}


def names(nodes: Iterable[ast.AST]) -> set[str]:
    return {each.id for node in nodes for each in names_in(node)}


def _all(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (each for node in nodes for each in ast.walk(node))


def _calls(nodes: Iterable[ast.AST]) -> list[ast.Call]:
    return [each for each in _all(nodes) if isinstance(each, ast.Call)]


def _callee(call: ast.Call) -> ast.expr:
    """A Triton kernel is called as `kernel[grid](...)`."""
    return call.func.value if isinstance(call.func, ast.Subscript) else call.func


def _bound(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for node in nodes for name in (bound_name(node), *bindings(node)) if name}


def _own_attributes(nodes: Iterable[ast.AST]) -> list[ast.Attribute]:
    return [each for each in _all(nodes) if isinstance(each, ast.Attribute) and dotted(each.value) == "self"]


def _stored(attributes: Iterable[ast.Attribute]) -> set[str]:
    return {each.attr for each in attributes if isinstance(each.ctx, ast.Store)}
