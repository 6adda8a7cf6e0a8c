"""Where upstream now stores the result of a call under another name, the plugin's like statement does too."""

import ast
import re

from main2main.rewrites.fix import Fix
from main2main.rewrites.shims.guards import runs_on_release
from main2main.rewrites.text.names import dotted
from main2main.rewrites.unsure import Unsure


def follow_destination(fix: Fix, call: ast.Call) -> None:
    """For an object that the analysis cannot see into, such as an application's `state`."""
    source, job = fix.source, fix.job
    match source.parent(call):
        case ast.Assign([ast.Attribute(owner, old) as target]) if dotted(owner) and not job.finding_at(source, target):
            start = re.escape(f"{dotted(owner)}.")
            pattern = rf"\n- +{start}{old} = ([\w.]+)\(.*\n(?:-.*\n)*\+ +{start}(\w+) = ([\w.]+)\("
            found = re.findall(pattern, fix.commit.patch)
            heirs = {name for was, name, now in found if dotted(call.func) in (was, now)} - {old}
            if not heirs or job.step.still_has(old):
                return
            mentions = sum(len(re.findall(rf"\b{old}\b", each.text)) for each in job.mentioning(old))
            if len(heirs) > 1 or mentions > 1 or runs_on_release(fix, source, call):
                raise Unsure(f"upstream now looks for the result in `{min(heirs)}`, and `{old}` may still be needed")
            fix.splice(source, source.renaming(target, min(heirs)))
