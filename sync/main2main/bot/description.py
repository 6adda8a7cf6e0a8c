"""What a pull request says. Its first line, which a forge does not show, is the bot's memory."""

import hashlib
import importlib.metadata
import re
from dataclasses import dataclass, replace
from pathlib import Path

from main2main.bot.forges.forge import BODY_LIMIT, TITLE_LIMIT, Description, PullRequest
from main2main.outcome import Outcome
from main2main.project import Project
from main2main.report import Basis, inert, markdown

_STAMP = re.compile(r"<!-- main2main 1 from=(\S+) to=(\S+) head=(\w+) inputs=(\w+) -->")
_NOTICE = re.compile(r"<!-- main2main notice -->.*?<!-- /main2main notice -->", re.DOTALL)
_LISTED, _LINE_LIMIT = 10, 300
_RESERVED = 1000 + _LISTED * _LINE_LIMIT  # for the stamp, and a notice that may follow


@dataclass(frozen=True, slots=True)
class Stamp:
    start: str
    target: str
    head: str
    """The commit that the body describes."""
    inputs: str
    """A digest of all else that the sync depended on."""

    @staticmethod
    def of(project: Project, *, base: str, head: str) -> Stamp:
        return Stamp(project.start.id, project.target.id, head, digest(project, base))

    @staticmethod
    def on(pull: PullRequest) -> Stamp | None:
        found = _STAMP.search(pull.description.body)
        return Stamp(*found.groups()) if found else None

    def after(self, outcome: Outcome) -> Stamp:
        """That of a failed verification matches no run: the tests may pass next time."""
        return replace(self, inputs="failed") if outcome.failures else self

    def __str__(self) -> str:
        return f"<!-- main2main 1 from={self.start} to={self.target} head={self.head} inputs={self.inputs} -->"


def digest(project: Project, base: str) -> str:
    settings = replace(project.settings, plugin=Path(), format="")
    inputs = base, project.release and project.release.id, settings, importlib.metadata.version("vllm-graft")
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


def describe(project: Project, outcome: Outcome, stamp: Stamp) -> Description:
    values = {"from": outcome.start.short, "to": outcome.reached.short, "to_sha": outcome.reached.id}
    title = project.settings.title.format_map(values)[:TITLE_LIMIT]
    basis = Basis(project.plugin.package, str(project.pin) if project.pin else None, project.release)
    report = markdown.outcome(outcome, basis, limit=BODY_LIMIT - _RESERVED)
    return Description(title, f"{stamp.after(outcome)}\n\n{report}", draft=not outcome.clean)


def with_notice(description: Description, outcome: Outcome, stamp: Stamp) -> Description:
    """For a branch that people have taken over. The title and the report, with their ticks and edits, stay."""
    breaks = [item.finding for item in outcome.open_items if item.finding.is_open_break]
    lines = [f"**People have committed to this branch, so the bot no longer pushes to it.** At {stamp.head[:8]}:", ""]
    for finding in breaks[:_LISTED]:
        lines.append(f"- Still open: {inert.markdown(f'{finding.site.file}:{finding.site.line}, {finding.symbol}')}")
    if len(breaks) > _LISTED:
        lines.append(f"- And {len(breaks) - _LISTED} more, which `main2main check` lists.")
    if not breaks:
        lines.append("- No break is open.")
    if outcome.failures:
        lines.append("- Verification still fails.")
    lines += ["", "The report below is of the bot's own commits."]

    quote = "\n".join(f"> {line[: _LINE_LIMIT - 3]}" for line in lines)
    report = _STAMP.sub("", _NOTICE.sub("", description.body, 1), 1).strip()
    body = f"{stamp.after(outcome)}\n<!-- main2main notice -->\n\n{quote}\n\n<!-- /main2main notice -->\n\n{report}"
    return Description(description.title, body[:BODY_LIMIT], draft=not outcome.clean)
