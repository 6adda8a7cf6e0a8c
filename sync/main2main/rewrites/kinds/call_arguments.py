"""A call follows parameters, or dataclass fields, that were added, removed, renamed or reordered."""

import ast
from functools import partial

from main2main.changes import SignatureChanged
from main2main.findings import Kind
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.precedents import Precedents
from main2main.rewrites.shims.guards import rewrite_or_shim, runs_on_release
from main2main.rewrites.shims.probes import parameter_probe
from main2main.rewrites.signatures.calls import Respelled
from main2main.rewrites.signatures.destinations import follow_destination
from main2main.rewrites.signatures.keyword_dicts import drop_keys
from main2main.rewrites.signatures.patched import rely_on_patches
from main2main.rewrites.signatures.receivers import call_on_object, needs_object
from main2main.rewrites.successors import form
from main2main.rewrites.unsure import Unsure
from main2main.signature import Signature


def call_arguments(fix: Fix, change: SignatureChanged) -> str:
    job, site = fix.job, fix.finding.site
    reshaped = len({form(fix, change.place, each) for each in (job.before, job.after)} - {None}) > 1
    if reshaped or any(each.kind is Kind.RETURN_SHAPE and each.site == site for each in job.findings):
        raise Unsure("what the callee returns has changed too")
    node = fix.node(ast.Call)
    rely_on_patches(fix, fix.source, node, change)
    follow_destination(fix, node)
    if needs_object(change):
        return call_on_object(fix, node, change)
    call = Respelled(Precedents(fix, change), fix.source, node, change.old, change.new)
    if call.changes_nothing(call.best()):
        return drop_keys(fix, call)
    respell(fix, call)
    return str(call)


def respell(fix: Fix, call: Respelled) -> None:
    """With a release, in one spelling that suits both revisions if there is one, else behind a guard."""
    source, node, spelling = call.source, call.call, call.best()
    probe = None
    if runs_on_release(fix, source, node):
        release = release_signature(fix, call.precedents.change, len(call.new.parameters)) or call.old
        suiting = [each for each in (spelling, call.spelling(cautious=True)) if call.suits(each, release)]
        if suiting:
            spelling = suiting[0]
        else:
            spelling = call.spelling(cautious=False)
            probe = partial(parameter_probe, fix, source, node, call.precedents.change.place, release, call.new)
    if not call.changes_nothing(spelling):
        rewrite_or_shim(fix, source, node, [call.splice(spelling)], probe)
    fix.settles.append((source, node))


def release_signature(fix: Fix, change: SignatureChanged, length: int) -> Signature | None:
    """Without `self` if the new signature, which has that many parameters, is without it."""
    job = fix.job
    release = job.analyzer.signature(change.place, job.release) if job.release else None
    now = job.analyzer.signature(change.place, job.after)
    return release.bound() if release and now and len(now.parameters) > length else release
