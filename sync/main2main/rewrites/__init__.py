"""Turns findings into edits. A wrong edit is worse than an open item, so a rewrite that is unsure says why."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from main2main.analyzer import Analyzer
from main2main.changes import Added, BodyChanged, Moved, Removed, SignatureChanged, StatementChanged, TypeChanged
from main2main.findings import Finding, Role, Severity, Span
from main2main.outcome import Edit, OpenItem, Rewritten, Shim
from main2main.plugin import Plugin
from main2main.rewrites.draft import Collision, Draft
from main2main.rewrites.fix import Fix
from main2main.rewrites.job import Job
from main2main.rewrites.kinds.added_attribute import added_attribute
from main2main.rewrites.kinds.call_arguments import call_arguments
from main2main.rewrites.kinds.changed_copy import changed_copy
from main2main.rewrites.kinds.changed_result import changed_result
from main2main.rewrites.kinds.changed_type import changed_type
from main2main.rewrites.kinds.moved_attribute import moved_attribute
from main2main.rewrites.kinds.moved_import import moved_import
from main2main.rewrites.kinds.moved_string import moved_string
from main2main.rewrites.kinds.optional_import import optional_import
from main2main.rewrites.kinds.override_parameters import override_parameters
from main2main.rewrites.kinds.removed_attribute import removed_attribute
from main2main.rewrites.kinds.removed_import import removed_import
from main2main.rewrites.kinds.renamed_operator import renamed_operator
from main2main.rewrites.kinds.renamed_override import renamed_override
from main2main.rewrites.kinds.renamed_setting import renamed_setting
from main2main.rewrites.kinds.shared_statement import shared_statement
from main2main.rewrites.successors import to_follow
from main2main.rewrites.unsure import Unsure
from main2main.upstream import Revision, Upstream

_COVERED = "covered by another edit"

REWRITES: dict[tuple[Role, type], Callable[..., str]] = {
    # In the order in which they run: imports lay the ground, and a definition takes its `super()` calls along.
    (Role.IMPORT, Moved): moved_import,
    (Role.IMPORT, Removed): removed_import,
    (Role.ATTRIBUTE, TypeChanged): changed_type,
    (Role.DEFINITION, Moved): renamed_override,
    (Role.SETTING, Moved): renamed_setting,
    (Role.DEFINITION, SignatureChanged): override_parameters,
    (Role.CALL, SignatureChanged): call_arguments,
    (Role.ATTRIBUTE, Moved): moved_attribute,
    (Role.ATTRIBUTE, Removed): removed_attribute,
    (Role.STRING, Moved): moved_string,
    (Role.OTHER, Moved): renamed_operator,
    (Role.DEFINITION, BodyChanged): changed_copy,
    # Where a merge brings upstream's own line, that is the better edit.
    (Role.CALL, TypeChanged): changed_result,
    (Role.CLASS, Added): added_attribute,
    (Role.DEFINITION, StatementChanged): shared_statement,
    (Role.ATTRIBUTE, Added): added_attribute,
    (Role.STRING, Added): added_attribute,
}


def rewrite(
    plugin: Plugin,
    findings: Sequence[Finding],
    *,
    upstream: Upstream,
    analyzer: Analyzer,
    before: Revision,
    after: Revision,
    release: Revision | None = None,
    guard: str | None = None,
) -> Rewritten:
    """Touches no disk. Every finding but notes and accepted ones ends up in `.edits` or in `.left`."""
    wanted = [each for each in findings if each.severity is not Severity.NOTE and each.accepted is None]
    return _round(Job(plugin, wanted, upstream, analyzer, before, after, release, guard))


def _round(job: Job) -> Rewritten:
    # One edit may answer several findings: a call with two new parameters, or a copy with two changed lines.
    groups: dict[object, list[Finding]] = defaultdict(list)
    for finding in sorted(job.findings, key=_turn):
        groups[finding.site.file, finding.site.span, finding.change or finding.symbol].append(finding)
    draft, made = Draft(job), dict[Fix, list[Edit]]()
    left: list[OpenItem] = []
    waiting: list[OpenItem] = []
    for findings in groups.values():
        fix = Fix(job, findings[0])
        try:
            description = _COVERED if draft.covers(fix) else _follow(fix)
            draft.add(fix)
            made[fix] = [Edit(each, description) for each in findings]
        except Unsure as doubt:
            (waiting if isinstance(doubt, Collision) else left).extend(OpenItem(each, str(doubt)) for each in findings)
    files, withdrawn = draft.render([item.finding for item in left])
    left += [OpenItem(edit.finding, why) for fix, why in withdrawn.items() for edit in made.pop(fix)]
    edits = tuple(edit for each in made.values() for edit in each)
    shims = tuple(dict.fromkeys(_shim(fix) for fix in made if fix.is_shim))
    if not (waiting and (files or withdrawn)):
        return Rewritten(files, edits, shims, (*left, *waiting))
    rest = _next_round(job, files, [item.finding for item in waiting], edits)
    return Rewritten({**files, **rest.files}, edits + rest.edits, shims + rest.shims, (*left, *rest.left))


def _next_round(job: Job, files: dict[str, bytes], waiting: list[Finding], edits: Sequence[Edit]) -> Rewritten:
    """Edits that collided are found again in the edited files, and made there."""
    plugin = job.plugin.with_files(files)
    # `x[0][0]` with one subscript taken off looks as if it had not been touched.
    unsafe = {edit.finding.identity for edit in edits if isinstance(edit.finding.change, TypeChanged)}
    identities = {each.identity for each in waiting}
    found = job.analyzer.check(plugin, job.before, job.after, files={each.site.file for each in waiting})
    again = [each for each in found if each.identity in identities]
    rest = _round(replace(job, plugin=plugin, findings=[each for each in again if each.identity not in unsafe]))
    gone = identities - {each.identity for each in again}
    covered = (Edit(each, _COVERED) for each in waiting if each.identity in gone)
    stuck = (OpenItem(each, "another edit changes the same code") for each in again if each.identity in unsafe)
    return replace(rest, edits=(*rest.edits, *covered), left=(*rest.left, *stuck))


def _turn(finding: Finding) -> tuple[int, Span]:
    key = finding.site.role, type(finding.change)
    return [*REWRITES, key].index(key), finding.site.span


def _follow(fix: Fix) -> str:
    finding = fix.finding
    if finding.on_release:
        return optional_import(fix)
    change = to_follow(fix)
    if rule := REWRITES.get((finding.site.role, type(change))):
        return rule(fix, change)
    raise Unsure("the fix does not follow from upstream's change alone")


def _shim(fix: Fix) -> Shim:
    finding, job = fix.finding, fix.job
    cause = finding.cause or job.after
    until = f"the oldest supported vLLM contains {cause.short}"
    return Shim(finding.site.file, finding.site.scope, finding.symbol, cause.id, finding.message, until)
