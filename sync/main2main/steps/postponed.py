"""Changes to copied code of which upstream later takes a part back.

Merging one and then its revert need not restore the copy. So it waits in the ledger, and when the walk is over, only
what has lasted is merged.
"""

import itertools
from collections.abc import Sequence

from main2main.changes import BodyChanged
from main2main.errors import BadInput
from main2main.findings import Finding
from main2main.project import Project
from main2main.shims.entries import Open
from main2main.shims.revisit import needs_work
from main2main.steps.adapt import adapt
from main2main.steps.draft import Draft
from main2main.upstream import Revision

WHY = "upstream takes a part of it back later, and the rest is merged once the pin has passed that"


def postponed(project: Project, findings: Sequence[Finding], start: Revision, end: Revision) -> list[Finding]:
    """With the other merges of the same change, since half of one may do harm."""
    merges = [each for each in findings if isinstance(each.change, BodyChanged)]
    changes = {_change(each) for each in merges if _is_taken_back(project, each, start, end)}
    return [each for each in merges if _change(each) in changes]


def awaited(here: Draft) -> list[str]:
    """The revisions since which something waits."""
    return list(dict.fromkeys(entry.since for entry in here.ledger.open if entry.why == WHY))


def caught_up(project: Project, here: Draft, since: str) -> Draft:
    """Merges what has waited since that revision, unless the walk has stopped short of the revert."""
    waiting = [entry for entry in here.ledger.open if (entry.why, entry.since) == (WHY, since)]
    files, commits = {entry.file for entry in waiting}, {entry.upstream_commit for entry in waiting}
    try:
        start = project.upstream.resolve(since)
        found = list(filter(needs_work, project.analyzer.check(here.plugin, start, here.end, files=files)))
    except BadInput:  # the ledger was written with another upstream
        return here
    # What else those commits left open is offered too: the rewrites have to see it, or they would merge a half.
    wanted = {entry.identity for entry in here.ledger.open if entry.upstream_commit in commits}
    if postponed(project, [each for each in found if each.identity in wanted], start, here.end):
        return here
    done = adapt(project, here.plugin, start, here.end, found, [each for each in found if each.identity not in wanted])
    ledger = here.ledger.minus(waiting)
    known = {entry.key for entry in ledger.open}
    left = [entry for item in done.left if (entry := Open.of(item, start)).key not in known]
    return here.rewritten(here.end, done, ledger.plus(left))


def _change(finding: Finding) -> object:
    """A release is a thousand changes, and two files seldom share one of them."""
    return finding.cause, finding.site.file if finding.cause and finding.cause.id != finding.cause.sha else None


def _is_taken_back(project: Project, finding: Finding, start: Revision, end: Revision) -> bool:
    change = finding.change
    assert isinstance(change, BodyChanged)
    places = (change.old, start), (change.new, end), (change.new, project.target)
    before, now, final = (_lines(project.analyzer.source(*each) or "") for each in places)
    # An insertion takes no line away, but it parts two that were neighbours.
    had, has, will_have = ({*lines, *itertools.pairwise([*lines, ""])} for lines in (before, now, final))
    comes_back = (had - has) & will_have
    only_goes = {*now} - {*before, *final} and {*final} <= {*before, *now}
    return bool(final and (comes_back or only_goes))


def _lines(code: str) -> list[str]:
    return [line for line in map(str.strip, code.splitlines()) if line and not line.startswith("#")]
