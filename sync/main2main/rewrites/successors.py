"""Which successor an edit follows. A rename is the analysis's best guess, so it has to be fit to stand in."""

import ast
import re

from main2main.changes import Change, Moved, Place, Removed
from main2main.findings import Kind, Role
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.learning.annotations import declared, holds_alike
from main2main.rewrites.text.names import dotted, last_name
from main2main.rewrites.unsure import Unsure
from main2main.signature import Parameter
from main2main.upstream import Revision


def to_follow(fix: Fix) -> Change | None:
    """The finding's change, or the move that suits this site better."""
    job, change = fix.job, fix.finding.change
    if isinstance(change, Moved | Removed) and change.old.name.isidentifier():
        patched, sides = _is_patched(fix), job.sides(fix.finding.cause)
        if patched or isinstance(change, Removed):
            new = job.analyzer.successor(change.old, *sides, patched=patched)
            change = Moved(change.old, new) if new and job.analyzer.exists(new, job.after) else change
    if isinstance(change, Moved):
        _require_true_successor(fix, change)
    return change


def _is_patched(fix: Fix) -> bool:
    """The site is a patch, or saves the value to put it back after one."""
    if fix.finding.site.role is not Role.ATTRIBUTE:
        return fix.finding.kind is Kind.PATCH_TARGET_GONE
    path = plain(fix.node(ast.AST))
    return any(isinstance(each.ctx, ast.Store) and dotted(each) == path for each in fix.source.all(ast.Attribute))


def _require_true_successor(fix: Fix, change: Moved) -> None:
    job, old, new = fix.job, change.old, change.new
    if old.leaf == new.leaf or not old.name:
        return
    for other in (each.change for each in job.findings if isinstance(each.change, Moved)):
        if other.new == new and other.old.leaf != old.leaf:
            raise Unsure(f"both `{old.leaf}` and `{other.old.leaf}` have become `{new.leaf}`")
    if len(heirs := sorted(set(re.findall(rf"^\+class (\w*{old.leaf}\w*)", fix.commit.patch, re.MULTILINE)))) > 1:
        raise Unsure(f"`{old.leaf}` was split into {', '.join(f'`{each}`' for each in heirs)}")
    was, now = form(fix, old, job.before), form(fix, new, job.after)
    if was and now and was != now:
        raise Unsure(f"`{new.leaf}` has taken its place, but is another kind of thing")
    held, holds = _declared(fix, old, job.before), _declared(fix, new, job.after)
    if not holds_alike(fix.commit, held, holds) and not _only_resets(fix):
        raise Unsure(f"`{new.leaf}` has taken its place, but holds `{holds}` and not `{held}`")
    took, takes = (_parameters(fix, *each) for each in ((old, job.before), (new, job.after)))
    needed = [each for each in took if each.required] or took
    if needed and takes and not {each.name for each in needed} & {each.name for each in takes}:
        raise Unsure(f"`{new.leaf}` has taken its place, but needs other arguments")
    for member in sorted({each.attr for each in fix.source.all(ast.Attribute) if last_name(each.value) == old.leaf}):
        there = (Place(place.module, f"{place.name}.{member}") for place in (old, new))
        if list(map(job.analyzer.exists, there, (job.before, job.after), strict=True)) == [True, False]:
            raise Unsure(f"`{new.leaf}` has taken its place, but has no `{member}`")


def _declared(fix: Fix, place: Place, revision: Revision) -> str | None:
    owner = Place(place.module, place.name.rpartition(".")[0])
    return declared(_tree(fix, owner, revision), place.leaf) if owner.name else None


def _tree(fix: Fix, place: Place, revision: Revision) -> ast.Module:
    try:
        return ast.parse(fix.job.analyzer.source(place, revision) or "")
    except SyntaxError:
        raise Unsure(f"upstream's `{place}` cannot be read") from None


def _only_resets(fix: Fix) -> bool:
    """`self.old = None` suits whatever the attribute holds."""
    match fix.source.parent(fix.node(ast.AST)):
        case ast.Assign(value=ast.Constant(None)) | ast.AnnAssign(value=ast.Constant(None)):
            return True
    return False


def _parameters(fix: Fix, place: Place, revision: Revision) -> list[Parameter]:
    signature = fix.job.analyzer.signature(place, revision)
    parameters = signature.parameters if signature else ()
    return [each for each in parameters if each.name not in ("self", "cls") and not each.variadic]


def form(fix: Fix, place: Place, revision: Revision) -> object:
    """How many results a function has, or what sort of expression an attribute is first set to."""
    owner = Place(place.module, place.name.rpartition(".")[0] or place.name)
    for node in ast.walk(_tree(fix, owner, revision)):
        match node:
            case ast.FunctionDef(place.leaf, returns=ast.Subscript(ast.Name("tuple"), ast.Tuple(results))):
                return len(results)
            case ast.FunctionDef(place.leaf, returns=ast.expr() as result) if "tuple" not in plain(result).lower():
                return 1
            case ast.Assign([ast.Attribute(attr=place.leaf)]) | ast.AnnAssign(ast.Attribute(attr=place.leaf)):
                return type(node.value)
    return None
