"""For a pull request, a comment or a job summary. All text that is not ours passes through `inert`."""

import bisect
import sys
import textwrap
from typing import TYPE_CHECKING
from urllib.parse import quote

from main2main.report import inert, wording
from main2main.report.forms import old_and_new
from main2main.report.grouping import edits_by_cause, grouped, ordered

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping, Sequence

    from main2main.findings import Finding
    from main2main.outcome import Outcome, Shim
    from main2main.report import Basis, Survey
    from main2main.shims.ledger import Ledger
    from main2main.shims.prune import Pruned
    from main2main.upstream import Revision

# Through this host, a link leaves no "mentioned this" in the timeline of upstream's pull request.
_UPSTREAM = "https://redirect.github.com/vllm-project/vllm"
_ALL = sys.maxsize
_LONGEST_TEXT = 600


def survey(survey: Survey, basis: Basis) -> str:
    verdict = f"**Found {wording.tally(survey.findings)}.**"
    return _page(*_head(wording.title(survey, basis), basis), verdict, *_checklist(survey.findings, {}, forms=True))


def outcome(outcome: Outcome, basis: Basis | None = None, *, limit: int | None = None) -> str:
    """Past `limit` bytes the old and new forms go first, then the ends of the lists. Open breaks stay longest."""
    whole = _body(outcome, basis, _ALL)
    if limit is None or len(whole.encode()) <= limit:
        return whole
    longest = whole.count("\n")
    fitting = bisect.bisect_right(range(longest), limit, key=lambda rows: len(_body(outcome, basis, rows).encode()))
    return _body(outcome, basis, max(fitting - 1, 0)).encode()[:limit].decode(errors="ignore")


def ledger(ledger: Ledger, basis: Basis) -> str:
    return _page(*_head(f"{basis.package} has {wording.count(len(ledger.shims), 'shim')}", basis), _shims(ledger.shims))


def pruned(pruned: Pruned, basis: Basis) -> str:
    rows = [
        (verb, _code(f"{each.file}:{each.line}"), _text(each.text))
        for verb, records in (("removed", pruned.removed), ("moved", pruned.moved), ("kept", pruned.kept))
        for each in records
    ]
    table = _table(("Shim", "Place", "Why"), rows) or "Nothing to prune."
    return _page(*_head(f"Pruning the shims of {basis.package}", basis), table, _diff(pruned.diff))


def _body(outcome: Outcome, basis: Basis | None, rows: int) -> str:
    why = {item.finding: item.why for item in outcome.open_items}
    # By urgency alone, so that a cut takes drift before any break.
    shown = sorted(ordered(why), key=lambda finding: not finding.is_open_break)[: rows * 4]
    checklist = [*_checklist(shown, why, forms=rows == _ALL), _more(len(why) - len(shown))]
    release = _revision(outcome.release) if outcome.release else "none"
    pin = f" in {_code(basis.pin)}" if basis and basis.pin else ""
    return _page(
        f"**{'Ready' if outcome.clean else 'Needs a person'}.** {wording.status(outcome)}",
        f"Pin{pin}: {_revision(outcome.start)} → {_revision(outcome.reached)}. Release: {release}.",
        *(f"> {_text(notice)}" for notice in outcome.notices[:rows]),
        _section("Left for a person", *checklist),
        _section("Steps", _steps(outcome, rows)),
        _section("Edits", _edits(outcome, rows)),
        _section("Shims", _shims([shim for step in outcome.steps for shim in step.shims], rows)),
        _section("Verification", *_verification(outcome, rows)),
        _section("Diff", _diff(outcome.diff) if rows == _ALL else ""),
    )


def _checklist(findings: Iterable[Finding], why: Mapping[Finding, str], *, forms: bool) -> Iterator[str]:
    for group in grouped(findings):
        yield f"#### {wording.heading(_cause(group.cause), group.on_release)}"
        for problem in group.problems:
            first = problem[0]
            advice = first.advice if first.accepted is None else f"Accepted: {first.accepted}"
            reasons = dict.fromkeys(f"Not rewritten: {why[each]}" for each in problem if why.get(each))
            code = _diff("\n".join(old_and_new(first))) if forms else ""
            places = ", ".join(_code(wording.place(each)) for each in problem)
            details = _page(places, code, *map(_text, (advice, *reasons)))
            box = "[ ]" if first.accepted is None else "[x]"
            yield f"- {box} **{first.severity}** {_text(first.message)}\n\n{textwrap.indent(details, '  ')}"


def _steps(outcome: Outcome, rows: int) -> str:
    cells = [
        (
            f"{_revision(step.start)} → {_revision(step.end)}",
            *map(str, (step.upstream_commits, len(step.edits) + len(step.fixed), len(step.shims), step.verified)),
            (step.commit or "")[:12],
        )
        for step in outcome.steps
    ]
    return _table(wording.step_columns(outcome), cells, rows)


def _edits(outcome: Outcome, rows: int) -> str:
    cells = [
        (_code(place), _text(description), _cause(cause))
        for cause, edits in edits_by_cause(outcome.steps).items()
        for place, description in edits
    ]
    return _table(("Place", "Edit", "Upstream cause"), cells, rows)


def _shims(shims: Iterable[Shim], rows: int = _ALL) -> str:
    cells = [
        (
            f"{_code(shim.file)} {_code(shim.scope)}",
            _code(shim.symbol),
            _text(shim.reason),
            _code(shim.upstream_commit[:12]),
            _text(shim.until),
        )
        for shim in shims
    ]
    return _table(("Place", "Symbol", "Reason", "Since", "Until"), cells, rows)


def _verification(outcome: Outcome, rows: int) -> Iterator[str]:
    yield wording.verification(outcome)
    if outcome.verify_command:
        yield inert.code_block(outcome.verify_command[:_LONGEST_TEXT], "sh")
    for failure in outcome.failures[:rows]:
        yield f"{wording.failing(failure)} {_cause(failure.cause)}"
        yield inert.code_block(wording.tail(failure.output)) if failure.output else ""
    yield _more(len(outcome.failures) - rows)


def _cause(cause: Revision | None) -> str:
    if cause is None:
        return ""
    number = cause.pull_request
    link = f" ([#{inert.PARTING}{number}]({_UPSTREAM}/pull/{number}))" if number else ""
    return f"{_revision(cause)} {_text(cause.subject.removesuffix(f'(#{number})'))}{link}".rstrip()


def _revision(revision: Revision) -> str:
    return f"[{_code(wording.name(revision))}]({_UPSTREAM}/commit/{quote(revision.id)})"


def _table(header: Sequence[str], cells: Sequence[Sequence[str]], rows: int = _ALL) -> str:
    if not cells:
        return ""
    lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells[:rows]))
    return _page(lines, _more(len(cells) - rows))


def _more(number: int) -> str:
    return f"*And {number:,} more, left out to fit the size limit.*" if number > 0 else ""


def _diff(diff: str) -> str:
    return inert.code_block(diff, "diff") if diff else ""


def _text(text: str) -> str:
    return inert.markdown(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…")


def _code(text: str) -> str:
    return _text(f"`{text}`") if text else ""


def _head(title: str, basis: Basis) -> tuple[str, str]:
    return f"### {_text(title)}", _text(wording.footing(basis))


def _section(heading: str, *blocks: str) -> str:
    return _page(f"### {heading}", *blocks) if any(blocks) else ""


def _page(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))
