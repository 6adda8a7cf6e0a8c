"""The message of a step's commit."""

from collections.abc import Iterable

from main2main.findings import Finding
from main2main.outcome import Verified
from main2main.report.inert import commit_message
from main2main.report.wording import count, unit
from main2main.steps.draft import Draft
from main2main.upstream import Revision

LIST_LIMIT = 40
LINE_LIMIT = 300


def message(template: str, start: Revision, draft: Draft, upstream_commits: int) -> str:
    end = draft.end
    subject = template.format_map({"from": start.short, "to": end.short, "to_sha": end.id})
    if upstream_commits:
        way = count(upstream_commits, f"upstream {unit(end)}")
        opening = _line(f"Follows {way}, up to {end.id}: {end.subject}".removesuffix(": "))
    elif any(edit.finding.on_release for edit in draft.edits):
        opening = "Makes the plugin work on the release too."
    elif draft.changed:
        opening = "Catches up on what earlier steps left open."
    else:
        opening = f"Brings {draft.ledger.path} up to date with what is still open."
    parts = [
        subject,
        opening,
        _listed("Rewritten", (f"{_place(edit.finding)}: {edit.description}" for edit in draft.edits)),
        _listed("Shims", (f"{shim.file}: {shim.reason}" for shim in draft.shims)),
        _listed("Closed by the fixer", (f"{_place(finding)}: {finding.message}" for finding in draft.fixed)),
        _listed("Left open", (f"{_place(item.finding)}: {item.finding.message}" for item in draft.left)),
        "" if draft.verified is Verified.NOT_RUN else f"Verification {draft.verified}.",
    ]
    return "\n\n".join(filter(None, parts))


def _listed(title: str, lines: Iterable[str]) -> str:
    items = list(dict.fromkeys(lines))
    if len(items) > LIST_LIMIT:
        items[LIST_LIMIT:] = [f"and {len(items) - LIST_LIMIT} more"]
    return "\n- ".join([f"{title}:", *map(_line, items)]) if items else ""


def _place(finding: Finding) -> str:
    return f"{finding.site.file} ({finding.cause.short})" if finding.cause else finding.site.file


def _line(text: str) -> str:
    return commit_message(text if len(text) <= LINE_LIMIT else f"{text[:LINE_LIMIT]}...")
