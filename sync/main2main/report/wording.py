"""The sentences that the text and the markdown reports share. They are plain text: each format makes them inert."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from click import unstyle

from main2main.findings import Finding, Severity
from main2main.outcome import Failure, Outcome, Verified
from main2main.report import Basis, Survey
from main2main.upstream import Revision

if TYPE_CHECKING:
    from main2main.shims.prune import Pruned


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tally(findings: Iterable[Finding]) -> str:
    found = Counter(finding.severity if finding.accepted is None else None for finding in findings)
    parts = [count(found[Severity.BREAK], "break") if found[Severity.BREAK] else "no break"]
    parts += [count(found[each], each) for each in (Severity.DRIFT, Severity.NOTE) if found[each]]
    return ", ".join([*parts, f"{found[None]:,} accepted"] if found[None] else parts)


def name(revision: Revision) -> str:
    return (
        f"{revision.short} (v{revision.release})"
        if revision.release and revision.id == revision.sha
        else revision.short
    )


def unit(revision: Revision) -> str:
    """What upstream's history is counted in."""
    return "commit" if revision.id == revision.sha else "release"


def step_columns(outcome: Outcome) -> tuple[str, ...]:
    return "vLLM", f"{unit(outcome.target).title()}s", "Edits", "Shims", "Verified", "Commit"


def origin(cause: Revision) -> str:
    """vLLM ends a subject with the number of its pull request. A release has no subject."""
    return f"{cause.short} {cause.subject}".rstrip()


def heading(cause: str, on_release: bool) -> str:
    if on_release:
        return f"On the release: {cause}" if cause else "On the release"
    return cause or "At this revision"


def span(start: Revision | None, end: Revision) -> str:
    return f"vLLM {name(start)} → {name(end)}" if start else f"vLLM {name(end)}"


def title(survey: Survey, basis: Basis) -> str:
    return f"{basis.package} {'across' if survey.start else 'on'} {span(survey.start, survey.end)}"


def footing(basis: Basis) -> str:
    return f"Pin: {basis.pin or 'none used'}. Release: {name(basis.release) if basis.release else 'none'}."


def status(outcome: Outcome) -> str:
    if outcome.start == outcome.target:
        progress = f"Already at {outcome.target.short}"
    elif outcome.reached == outcome.target:
        progress = f"Reached {outcome.target.short}"
    else:
        progress = f"Stopped at {outcome.reached.short}, short of {outcome.target.short}"
    edits, shims = (sum(len(getattr(step, part)) for step in outcome.steps) for part in ("edits", "shims"))
    done = ", ".join([count(len(outcome.steps), "step"), count(edits, "edit"), count(shims, "shim")])
    failed = " Verification failed." if outcome.failures else ""
    return f"{progress}: {done}. Left open: {tally(item.finding for item in outcome.open_items)}.{failed}"


def verification(outcome: Outcome) -> str:
    """What was and was not verified."""
    static = "The source was checked against vLLM's, which cannot show every change of behaviour."
    if outcome.verify_command is None:
        return f"{static} Nothing was run: no --verify command is set."
    steps = Counter(step.verified for step in outcome.steps)
    verbs = {Verified.PASSED: "passed", Verified.FAILED: "failed", Verified.NOT_RUN: "was not run"}
    results = " and ".join(f"{verb} at {count(steps[each], 'step')}" for each, verb in verbs.items() if steps[each])
    results = results or ("failed" if outcome.failures else "was not run")
    untried = f" It was not run on the release, {outcome.release.short}." if outcome.release else ""
    return f"{static} The --verify command {results}.{untried}"


def failing(failure: Failure) -> str:
    """The start of a sentence that the failure's cause ends."""
    return "Verification already fails at the pin," if failure.already else "Verification fails from"


def pruning(pruned: Pruned) -> str:
    return f"{len(pruned.removed)} removed, {len(pruned.moved)} moved, {len(pruned.kept)} kept."


def place(finding: Finding) -> str:
    return f"{finding.site.file}:{finding.site.line}"


def tail(output: str) -> str:
    """The end of a command's output, where test runners sum up."""
    return "\n".join(unstyle(output).rstrip().splitlines()[-30:])[-3000:]
