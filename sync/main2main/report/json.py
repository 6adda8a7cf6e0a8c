"""For programs. Keys may be added; none changes its meaning while `schema` stays the same."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

from main2main.report.grouping import ordered

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from main2main.bot.run import BotResult
    from main2main.findings import Finding
    from main2main.outcome import Outcome, Step
    from main2main.report import Basis, Survey
    from main2main.shims.ledger import Ledger
    from main2main.shims.prune import Pruned
    from main2main.upstream import Revision

SCHEMA = 1
type Record = dict[str, object]


def survey(survey: Survey, basis: Basis) -> str:
    findings = [record(finding) for finding in ordered(survey.findings)]
    return _document(findings, basis, {"from": _id(survey.start), "to": survey.end.id})


def bot(result: BotResult, basis: Basis) -> str:
    own = {"message": result.message, "url": result.url, "synced": result.outcome is not None}
    return outcome(result.outcome, basis, own) if result.outcome else _document([], basis, own)


def outcome(outcome: Outcome, basis: Basis, more: Mapping[str, object] = {}) -> str:
    why = {item.finding: item.why for item in outcome.open_items}
    findings = [record(finding) | {"why_open": why[finding]} for finding in ordered(why)]
    failures = [
        {"upstream_commit": each.cause.id, "output": each.output, "already": each.already} for each in outcome.failures
    ]
    rest = {
        "from": outcome.start.id,
        "to": outcome.target.id,
        "reached": outcome.reached.id,
        "steps": [_step(step) for step in outcome.steps],
        "verify": outcome.verify_command,
        "failures": failures,
        "notices": outcome.notices,
        "diff": outcome.diff,
        **more,
    }
    return _document(findings, basis, rest)


def ledger(ledger: Ledger, basis: Basis) -> str:
    return _document([], basis, {"shims": [asdict(shim) for shim in ledger.shims]})


def pruned(pruned: Pruned, basis: Basis) -> str:
    return _document([], basis, asdict(pruned))


def record(finding: Finding) -> Record:
    cause = finding.cause
    return {
        "file": finding.site.file,
        "line": finding.site.line,
        "scope": finding.site.scope,
        "kind": finding.kind,
        "symbol": finding.symbol,
        "severity": finding.severity,
        "message": finding.message,
        "advice": finding.advice,
        "old": finding.old,
        "new": finding.new,
        "upstream_commit": _id(cause),
        "upstream_subject": cause and cause.subject,
        "pull_request": cause and cause.pull_request,
        "on_release": finding.on_release,
        "accepted": finding.accepted,
    }


def _step(step: Step) -> Record:
    return {
        "from": step.start.id,
        "to": step.end.id,
        "upstream_commits": step.upstream_commits,
        "commit": step.commit,
        "verified": step.verified,
        "edits": [record(edit.finding) | {"edit": edit.description} for edit in step.edits],
        "shims": [asdict(shim) for shim in step.shims],
        "fixed": [record(finding) for finding in step.fixed],
    }


def _document(findings: Sequence[Record], basis: Basis, rest: Mapping[str, object]) -> str:
    used = {"package": basis.package, "pin": basis.pin, "release": _id(basis.release)}
    return json.dumps({"schema": SCHEMA, "findings": findings, **used, **rest}, indent=2)


def _id(revision: Revision | None) -> str | None:
    return revision.id if revision else None
