"""A call of something that the plugin patches reaches the patch, so it has to suit that and not only upstream."""

import ast
from collections.abc import Iterator

from main2main.changes import Place, SignatureChanged
from main2main.findings import Kind
from main2main.rewrites.fix import Fix
from main2main.rewrites.signatures.originals import is_saved_original
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.names import binders, dotted, last_name
from main2main.rewrites.text.source import Function, Source
from main2main.rewrites.unsure import Unsure
from main2main.signature import Passing, Signature
from main2main.upstream import PACKAGE


def rely_on_patches(fix: Fix, source: Source, call: ast.Call, change: SignatureChanged) -> None:
    """The edit of the call stands or falls with the edit of each patch that is not in step yet."""
    job, place = fix.job, change.place
    if isinstance(call.func, ast.Name) and call.func.id != place.leaf and is_saved_original(fix, call.func, place):
        return
    for finding in job.findings:
        if finding.kind is Kind.PATCH_SIGNATURE and getattr(finding.change, "place", None) == place:
            fix.relies_on.append((job.source(finding.site.file), finding.site.span))
    for file, span in job.analyzer.replacements(job.plugin, place):
        patch = job.source(file).find(span, ast.stmt)
        assert isinstance(patch, Function)
        is_exempt = patch in source.around(call) or (job.source(file), span) in fix.relies_on
        if not is_exempt and _is_behind(Signature.of(patch.args), change):
            raise Unsure(f"the call reaches the plugin's `{patch.name}`, which takes the old parameters")


def calls_through(fix: Fix, patch: Function, place: Place) -> Iterator[tuple[Source, ast.Call, bool, bool]]:
    """As `calls_of`, for the calls that reach a patch under upstream's name and have no finding of their own."""
    job, builds, is_member = fix.job, place.leaf == "__init__", "." in place.name
    name = str(place).removesuffix(".__init__").rpartition(".")[2]
    if fix.finding.kind is not Kind.PATCH_SIGNATURE or fix.source.enclosing(patch, ast.ClassDef):
        return
    for source in job.mentioning(f"{name}("):
        for call in source.all(ast.Call):
            if last_name(call.func) == name and patch not in source.around(call) and not job.finding_at(source, call):
                root = (dotted(call.func) or "").partition(".")[0]
                imports = (Import.of(source, each) for each in binders(source, root, call) if type(each) is ast.alias)
                if any(each.module.partition(".")[0] == PACKAGE for each in imports):
                    yield source, call, builds or not is_member, builds
                elif is_member and not builds and isinstance(call.func, ast.Attribute):
                    yield source, call, False, True


def _is_behind(own: Signature, change: SignatureChanged) -> bool:
    old, new = change.old, change.new
    shared = [name for name in own.names if old.get(name) and new.get(name)]
    return (
        any(each.required and old.get(each.name) and not new.get(each.name) for each in own.without_self().parameters)
        or not (own.takes(Passing.DOUBLE_STAR) or all(own.get(name) or old.get(name) for name in new.names))
        or shared != [name for name in new.names if name in shared]
    )
