"""What upstream changed in a function is merged into the plugin's copy of it, with the imports that it needs."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from main2main.changes import BodyChanged, SignatureChanged
from main2main.rewrites.family import calls_of
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.learning.borrowing import Borrower
from main2main.rewrites.merge import Hunk, Merge
from main2main.rewrites.shims.guards import choose_test, either, guarded_lines, no_probe, runs_on_release
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.names import binders, bindings, bound_name, dotted, is_super, last_name, names_in
from main2main.rewrites.text.source import Function, Source, Splice
from main2main.rewrites.unsure import Unsure
from main2main.signature import Signature


def changed_copy(fix: Fix, change: BodyChanged) -> str:
    merge_into(fix, fix.definition(), change)
    return "merges upstream's change"


def merge_into(fix: Fix, ours: Function, change: BodyChanged, new_parameters: Collection[str] = ()) -> None:
    source = fix.source
    before, base = fix.job.step.old_function(change.old)
    after, theirs = fix.job.step.new_function(change.new)
    # A name that both versions of the old code use is the plugin's to define, even as something of its own.
    common = _names([base]) & _names([ours])

    def translate(node: ast.AST, at: ast.AST) -> list[Splice]:
        def shares(name: str) -> bool:
            return name in bindings(theirs) or (name in common and bool(binders(source, name, at)))

        return Borrower(fix, after, source, at, shares=shares).splices(node)

    hunks = list(Merge(before, after, source, translate, fix.job.width).blocks(base.body, theirs.body, ours.body))
    if not hunks:
        raise Unsure("upstream's change is not in statements that the copy has")
    _check_variables(source, ours, base, theirs, hunks, new_parameters)
    _check_interface(fix, ours, base, theirs)
    _check_callees(fix, hunks)
    _check_attributes(fix, ours, before, hunks)
    if runs_on_release(fix, source, ours) and (new_parameters or not _suits_release(fix, change, before, base, hunks)):
        _guard(fix, hunks)
    else:
        fix.splice(source, *(each.splice for each in hunks))


def _check_variables(
    source: Source, ours: Function, base: Function, theirs: Function, hunks: Sequence[Hunk], given: Collection[str]
) -> None:
    """Each side's lines must find the variables that they read, and must not share one by accident."""
    taken, lost = ([node for hunk in hunks for node in getattr(hunk, side)] for side in ("taken", "lost"))
    if clash := (_bound(taken) - bindings(base).keys()) & (_names([ours]) | bindings(ours).keys()) - set(given):
        raise Unsure(f"upstream's new `{min(clash)}` is a name that the copy uses for something of its own")
    start, end = source.lines(ours)
    merged = source.between(start, end, [each.splice for each in hunks])
    function = ast.parse("if True:\n" * bool(source.indent(start)) + merged).body[0]
    function = function.body[0] if isinstance(function, ast.If) else function
    present = bindings(function).keys() | set(given)
    wanted = (_names(taken) & bindings(theirs).keys()) | (_names([function]) & bindings(ours).keys())
    if missing := wanted - present:
        raise Unsure(f"after the merge, the copy would read `{min(missing)}` without setting it")
    upstreams = {plain(each) for each in ast.walk(base) if isinstance(each, ast.stmt)}
    own = [each for each in ast.walk(ours) if isinstance(each, ast.stmt) and not hasattr(each, "body")]
    unset = {name for name in _bound(lost) - _bound(taken) if name in present}
    if used := unset & _names(each for each in own if plain(each) not in upstreams):
        raise Unsure(f"upstream no longer sets `{min(used)}` there, and the copy's own lines use it")


def _check_interface(fix: Fix, ours: Function, base: Function, theirs: Function) -> None:
    """The body cannot go ahead of the parameters, nor of the plugin's own callers."""
    old, new, own = (Signature.of(each.args).names for each in (base, theirs, ours))
    follows = isinstance(fix.finding.change, SignatureChanged)
    if (
        old != new
        and not follows
        and [n for n in own if n in old + new] != [n for n in new if n in own or n not in old]
    ):
        raise Unsure("upstream changed the function's parameters along with its body")
    if _results(base) != _results(theirs) and any(calls_of(fix.job, fix.source, ours)):
        raise Unsure("upstream changed what the function returns, and the plugin calls its copy")


def _results(function: Function) -> object:
    values = [each.value for each in ast.walk(function) if isinstance(each, ast.Return)]
    return function.returns and plain(function.returns), {
        len(each.elts) for each in values if isinstance(each, ast.Tuple)
    }


def _check_callees(fix: Fix, hunks: Sequence[Hunk]) -> None:
    """Upstream's new arguments are not for the plugin's own version of a function."""
    source = fix.source
    changed = (each for hunk in hunks if hunk.within for each in (hunk.within, *source.around(hunk.within)))
    taken = (each for hunk in hunks for node in hunk.taken for each in ast.walk(node))
    lost = {
        plain(each) for hunk in hunks for node in hunk.lost for each in ast.walk(node) if isinstance(each, ast.Call)
    }
    for call in (each for each in (*changed, *taken) if isinstance(each, ast.Call) and plain(each) not in lost):
        # A Triton kernel is called as `kernel[grid](...)`.
        callee = call.func.value if isinstance(call.func, ast.Subscript) else call.func
        name, receiver = last_name(callee), getattr(callee, "value", None)
        if (call.args or call.keywords) and not (receiver and is_super(receiver)) and _is_plugins(fix, callee):
            raise Unsure(f"upstream changed a call of `{name}`, of which the plugin has its own version")


def _is_plugins(fix: Fix, callee: ast.expr) -> bool:
    name, job = last_name(callee), fix.job
    if isinstance(callee, ast.Name):
        found = bindings(fix.source.tree).get(callee.id, [])
        imports = [Import.of(fix.source, each) for each in found if isinstance(each, ast.alias)]
        return len(imports) < len(found) or any(each.module.startswith(job.plugin.package) for each in imports)
    return dotted(getattr(callee, "value", callee)) == "self" and any(job.mentioning(f"def {name}("))


def _check_attributes(fix: Fix, ours: Function, before: Source, hunks: Sequence[Hunk]) -> None:
    """The plugin may use what upstream stops setting, and may skip the constructor that sets what it starts to use."""
    taken = [each for hunk in hunks for node in hunk.taken for each in _own_attributes(node)]
    lost = [each for hunk in hunks for node in hunk.lost for each in _own_attributes(node)]
    stored = {each.attr for each in taken if isinstance(each.ctx, ast.Store)}
    for name in {each.attr for each in lost if isinstance(each.ctx, ast.Store)} - stored:
        mentions = (each for source in fix.job.mentioning(name) for each in source.all(ast.Attribute))
        if any(each.attr == name and each not in lost for each in mentions):
            raise Unsure(f"upstream no longer sets `self.{name}` there, and the plugin uses it")
    owner = fix.source.enclosing(ours, ast.ClassDef)
    constructor = fix.source.functions.get(f"{owner.name}.__init__") if owner else None
    if constructor and ".__init__(" not in plain(constructor):
        for name in {each.attr for each in taken} - stored:
            if f"self.{name}" not in fix.source.text and f"def {name}(" not in before.text:
                raise Unsure(f"the new code needs `self.{name}`, and the class does not run upstream's constructor")


def _suits_release(fix: Fix, change: BodyChanged, before: Source, base: Function, hunks: Sequence[Hunk]) -> bool:
    """Whether the change stands alone: it touches no attribute or callee that the rest of the commit does."""
    job = fix.job
    assert job.release
    if not all(fix.on_release(need.what) for _, need in fix.needs if need.what):
        return False
    nodes = [node for hunk in hunks for node in (*hunk.taken, *hunk.lost)]
    context = [fix.source.statement(each.within) for each in hunks if each.within]
    parts = [
        each for node in (*nodes, *(each for each in context if not hasattr(each, "body"))) for each in ast.walk(node)
    ]
    words = {each.attr for each in parts if isinstance(each, ast.Attribute)}
    words |= {each.func.id for each in parts if isinstance(each, ast.Call) and isinstance(each.func, ast.Name)}
    inside = {
        line.strip()
        for code in (before.code(base), job.analyzer.source(change.new, job.after) or "")
        for line in code.split("\n")
    }
    changed = re.findall(
        r"^[-+](.*)", "".join(job.upstream.store.diff(fix.commit.parent, fix.commit.sha).values()), re.M
    )
    if words & set(re.findall(r"\w+", "\n".join(line for line in changed if line.strip() not in inside))):
        return False
    # A result or an effect that has changed its form shows in the callers, which the commit then had to edit.
    if any(isinstance(each, ast.Return) for each in (*nodes, *context)) and any(
        line.strip() not in inside for line in changed
    ):
        return False
    fresh = {
        word for word in words if not re.search(rf"\b{word}\b", job.analyzer.source(change.old, job.release) or "")
    }
    return all(job.upstream.store.grep(job.release.sha, fresh).values())


def _guard(fix: Fix, hunks: Sequence[Hunk]) -> None:
    source = fix.source
    test = choose_test(fix, source, fix.definition().body[0], no_probe)
    clauses: dict[ast.AST, list[Splice]] = defaultdict(list)
    for hunk in hunks:
        splice = hunk.splice
        if hunk.within:
            statement = source.statement(hunk.within)
            head = next(
                each
                for each in (hunk.within, *source.around(hunk.within))
                if isinstance(each, ast.stmt) or isinstance(source.parent(each), ast.stmt)
            )
            clauses[head if hasattr(statement, "body") else statement].append(splice)
        elif hunk.taken or hunk.lost:
            lines = guarded_lines(fix, source, source.between(splice.start, splice.end), splice.text, test)
            fix.splice(source, Splice(splice.start, splice.end, lines))
    fix.splice(source, *(either(fix, source, clause, splices, test) for clause, splices in clauses.items()))


def _names(nodes: Iterable[ast.AST]) -> set[str]:
    return {each.id for node in nodes for each in names_in(node)}


def _bound(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for node in nodes for name in (bound_name(node), *bindings(node)) if name}


def _own_attributes(node: ast.AST) -> list[ast.Attribute]:
    return [each for each in ast.walk(node) if isinstance(each, ast.Attribute) and dotted(each.value) == "self"]
