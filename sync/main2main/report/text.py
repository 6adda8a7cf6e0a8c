"""For a terminal. Click drops the colours where there is none."""

import re
import shutil
import sys
import textwrap
from typing import TYPE_CHECKING

from click import style

from main2main.findings import Finding, Severity
from main2main.report import inert, wording
from main2main.report.forms import old_and_new
from main2main.report.grouping import edits_by_cause, grouped

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping, Sequence

    from main2main.outcome import Outcome, Shim, Step
    from main2main.report import Basis, Survey
    from main2main.shims.ledger import Ledger
    from main2main.shims.prune import Pruned
    from main2main.upstream import Revision

_COLOURS = {Severity.BREAK: "red", Severity.DRIFT: "yellow", Severity.NOTE: "blue"}
_DIFF_COLOURS = {"-": "red", "+": "green"}
_MARGIN = " " * 9


def survey(survey: Survey, basis: Basis) -> str:
    verdict = _verdict(f"Found {wording.tally(survey.findings)}.", survey.clean)
    return _page(_head(wording.title(survey, basis), basis), *_findings(survey.findings, {}), [verdict])


def outcome(outcome: Outcome, basis: Basis) -> str:
    why = {item.finding: item.why for item in outcome.open_items}
    failures = [
        [
            _bold(f"{wording.failing(each)} {wording.origin(each.cause)}"),
            _indented(wording.tail(each.output)),
        ]
        for each in outcome.failures
    ]
    return _page(
        _head(f"Syncing {basis.package} across {wording.span(outcome.start, outcome.target)}", basis),
        _diff(outcome.diff),
        _section("Steps", _steps(outcome)),
        _section("Edits", _edits(outcome.steps)),
        _section("Shims", _shims(shim for step in outcome.steps for shim in step.shims)),
        [_bold("Left for a person")] if why else [],
        *_findings(why, why),
        *failures,
        map(_paragraph, outcome.notices),
        [_paragraph(wording.verification(outcome), dim=True), _verdict(wording.status(outcome), outcome.clean)],
    )


def ledger(ledger: Ledger, basis: Basis) -> str:
    return _page(_head(f"{basis.package} has {wording.count(len(ledger.shims), 'shim')}", basis), _shims(ledger.shims))


def pruned(pruned: Pruned, basis: Basis) -> str:
    sections = [
        _section(verb, [f"  {_place(f'{each.file}:{each.line}')}  {inert.printable(each.text)}" for each in records])
        for verb, records in (("Removed", pruned.removed), ("Moved", pruned.moved), ("Kept", pruned.kept))
    ]
    total = wording.pruning(pruned)
    return _page(_head(f"Pruning the shims of {basis.package}", basis), _diff(pruned.diff), *sections, [_bold(total)])


def _findings(findings: Iterable[Finding], why: Mapping[Finding, str]) -> Iterator[Iterable[str]]:
    for group in grouped(findings):
        yield [_cause(group.cause, group.on_release)]
        yield from (_problem(problem, why) for problem in group.problems)


def _cause(cause: Revision | None, on_release: bool = False) -> str:
    return style(
        inert.printable(wording.heading(wording.origin(cause) if cause else "", on_release)), fg="magenta", bold=True
    )


def _problem(findings: Sequence[Finding], why: Mapping[Finding, str]) -> Iterator[str]:
    first = findings[0]
    label = style(first.severity.ljust(5), fg=_COLOURS[first.severity], bold=True, dim=first.accepted is not None)
    yield f"  {label}  " + _paragraph(f"{first.message} [{first.kind}]", _MARGIN).replace(_MARGIN, "", 1)
    for (_, scope), (head, *others) in _by_scope(findings).items():
        lines = dict.fromkeys(str(each.site.line) for each in others if each.site.line != head.site.line)
        remarks = (f"  in {scope}" if scope else "") + (f", also at {', '.join(lines)}" if lines else "")
        yield _MARGIN + _place(wording.place(head)) + (style(remarks, dim=True) if remarks else "")
    yield from (_MARGIN + line for line in _diff("\n".join(old_and_new(first))))
    if first.accepted is not None:
        yield _paragraph(f"Accepted: {first.accepted}", _MARGIN, dim=True)
    elif first.advice:
        yield _paragraph(f"→ {first.advice}", _MARGIN)
    for reason in dict.fromkeys(why[finding] for finding in findings if why.get(finding)):
        yield _paragraph(f"Not rewritten: {reason}", _MARGIN, dim=True)


def _by_scope(findings: Iterable[Finding]) -> dict[tuple[str, str], list[Finding]]:
    grouped: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        grouped.setdefault((finding.site.file, finding.site.scope), []).append(finding)
    return grouped


def _steps(outcome: Outcome) -> list[str]:
    if not outcome.steps:
        return []
    rows = [wording.step_columns(outcome)]
    for step in outcome.steps:
        numbers = str(step.upstream_commits), str(len(step.edits) + len(step.fixed)), str(len(step.shims))
        rows.append((f"{step.start.short} → {step.end.short}", *numbers, step.verified, (step.commit or "-")[:8]))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header, *lines = (
        "".join(f"  {cell:{side}{width}}" for cell, side, width in zip(row, "<>>><<", widths, strict=True)).rstrip()
        for row in rows
    )
    return [style(header, dim=True), *lines]


def _edits(steps: Sequence[Step]) -> Iterator[str]:
    for cause, edits in edits_by_cause(steps).items():
        yield f"  {_cause(cause)}"
        yield from (f"    {_place(place)}  {inert.printable(description)}" for place, description in edits)


def _shims(shims: Iterable[Shim]) -> Iterator[str]:
    for shim in shims:
        yield f"  {_place(shim.file)}  {inert.printable(shim.scope)}".rstrip()
        yield _paragraph(f"{shim.symbol}: {shim.reason}", "    ")
        yield _paragraph(f"Since {shim.upstream_commit[:12]}. Until: {shim.until}", "    ", dim=True)


def _diff(diff: str) -> list[str]:
    """Line ends stay as they are, or `git apply` would refuse the diff of a file with CRLF."""
    lines = re.findall(r"(.+?)(\r?)$", diff, re.MULTILINE)
    return [style(inert.printable(line), fg=_DIFF_COLOURS.get(line[0])) + end for line, end in lines]


def _head(title: str, basis: Basis) -> list[str]:
    return [_bold(title), _paragraph(wording.footing(basis), dim=True)]


def _section(heading: str, lines: Iterable[str]) -> list[str]:
    body = list(lines)
    return [_bold(heading), *body] if body else []


def _verdict(text: str, clean: bool) -> str:
    return style(text, fg="green" if clean else "red", bold=True)


def _paragraph(text: str, margin: str = "", *, dim: bool | None = None) -> str:
    """Wrapped for a terminal. In a pipe it stays one line, for grep."""
    text = inert.printable(text)
    if sys.stdout.isatty():
        width = max(shutil.get_terminal_size().columns - len(margin), 40)
        text = textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)
    return style(textwrap.indent(text, margin), dim=dim)


def _indented(text: str) -> str:
    return textwrap.indent(inert.printable(text), "  ")


def _place(text: str) -> str:
    return style(inert.printable(text), fg="cyan")


def _bold(text: str) -> str:
    return style(inert.printable(text), bold=True)


def _page(*blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, map("\n".join, blocks)))
