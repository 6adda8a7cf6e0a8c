"""An override follows the renamed method, and so do the plugin's own calls of it."""

import ast
import itertools

from main2main.changes import Moved, SignatureChanged
from main2main.findings import Finding
from main2main.rewrites.family import mentions
from main2main.rewrites.fix import Fix
from main2main.rewrites.kinds.override_parameters import override_parameters
from main2main.rewrites.shims.guards import choose_test, rewrite_or_shim, runs_on_main, runs_on_release
from main2main.rewrites.shims.probes import place_probe
from main2main.rewrites.text.names import bindings, is_super, last_name, names_in, scope_of
from main2main.rewrites.text.source import Function, Source, Splice
from main2main.rewrites.unsure import Unsure
from main2main.signature import Passing, Signature


def renamed_override(fix: Fix, change: Moved) -> str:
    source, method, job = fix.source, fix.definition(), fix.job
    owner, old, new = source.enclosing(method, ast.ClassDef), method.name, change.new.leaf
    if owner is None or old != change.old.leaf or old == new or "." not in change.new.name:
        raise Unsure(f"its counterpart is now `{change.new}`, which this definition does not override")
    if new in bindings(owner):
        raise Unsure(f"the class already has a `{new}`")
    for definition in bindings(owner)[old]:
        if not isinstance(definition, Function):
            raise Unsure(f"the class also assigns to `{old}`")
        start = source.text.index(old, source.text.index("def", source.head(definition)) + len("def"))
        fix.splice(source, Splice(start, start + len(old), new))
    # `@old.setter`, or `other_name = old`.
    fix.splice(source, *(source.replacing(each, new) for each in _class_level_uses(source, owner, old)))

    shim = runs_on_release(fix, source, method) and job.release and job.analyzer.exists(change.old, job.release)
    for file, node, sure in mentions(job, owner, old):
        if (not sure and job.finding_at(file, node)) or not runs_on_main(fix, file, node):
            continue
        fix.settles.append((file, node))
        if not sure and not _is_distinctive(fix, old):
            raise Unsure(f"`{file.code(node)}` in {file.path} may or may not mean this method")
        # The plugin's class has the new name on both revisions. Its base class may not.
        reaches_base = shim and (is_super(node.value) or not sure)
        probe = (
            (lambda file=file, node=node: place_probe(fix, file, node, change.old, change.new))
            if reaches_base
            else None
        )
        rewrite_or_shim(fix, file, node, [file.renaming(node, new)], probe)
    _follow_mocks(fix, old, new)
    _follow_parameters(fix, change, method)
    if shim:
        test = choose_test(fix, source, owner, lambda: place_probe(fix, source, owner, change.old, change.new))
        last = next(each for each in owner.body if source.end(each) >= source.end(bindings(owner)[old][-1]))
        indent = source.indent(source.start(last))
        alias = test.branches(f"{indent}{old} = {new}\n", "", indent, source.indent_step)
        fix.splice(source, source.below(last, "\n" + alias))
    return f"overrides `{new}`"


def _follow_parameters(fix: Fix, change: Moved, method: Function) -> None:
    """Under its new name the override looks as if it were mended, so it has to take upstream's calls by then."""
    job, own = fix.job, Signature.of(method.args)
    old, new = job.analyzer.signature(change.old, job.before), job.analyzer.signature(change.new, job.after)
    if old is None or new is None or (own.takes(Passing.STAR) and own.takes(Passing.DOUBLE_STAR)):
        return
    if _lines_up(own, new) and all(own.get(name) or old.get(name) for name in new.names):
        return
    if not _lines_up(own, old) or runs_on_release(fix, fix.source, method):
        raise Unsure(f"upstream calls `{change.new.leaf}` with other arguments than the override takes")
    override_parameters(fix, SignatureChanged(change.new, old, new))


def _lines_up(own: Signature, theirs: Signature) -> bool:
    """Each takes what the other needs, and a name that both have is in one place."""
    pairs = list(itertools.zip_longest(own.positional, theirs.positional))
    shifted = any(one and other and one.name != other.name and theirs.get(one.name) for one, other in pairs)
    spare = [one or other for one, other in pairs if not (one and other) and (one or not own.takes(Passing.STAR))]
    return not shifted and not any(each.required for each in spare)


def _class_level_uses(source: Source, owner: ast.ClassDef, name: str) -> list[ast.Name]:
    return [each for each in names_in(owner) if each.id == name and scope_of(source, name, each) is owner]


def _is_distinctive(fix: Fix, name: str) -> bool:
    """Whether nothing else goes by the name: not upstream, not the plugin and, as it has several words, no library."""
    job = fix.job

    def is_renamed(finding: Finding | None) -> bool:
        return finding is not None and isinstance(finding.change, Moved)

    for source in job.mentioning(f"def {name}("):
        namesakes = (each for each in source.functions.values() if each.name == name)
        if not all(is_renamed(job.finding_at(source, each)) for each in namesakes):
            return False
    return "_" in name and not job.upstream.store.grep(job.after.sha, [f"def {name}"])[f"def {name}"]


def _follow_mocks(fix: Fix, old: str, new: str) -> None:
    """`patch.object(Runner, "old")` and `patch("plugin.Runner.old")` in the plugin's tests."""
    for source in fix.job.mentioning(old):
        for node in source.all(ast.Constant):
            call = source.parent(node)
            named = isinstance(node.value, str) and node.value.rpartition(".")[2] == old
            patched = isinstance(call, ast.Call) and last_name(call.func) in ("patch", "object", "setattr", "getattr")
            if named and patched and not fix.job.finding_at(source, node) and _is_distinctive(fix, old):
                before, _, after = source.code(node).rpartition(old)
                fix.splice(source, source.replacing(node, before + new + after))
