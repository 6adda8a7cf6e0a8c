"""Turns what the checks said about uses into findings at lines."""

import functools
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from main2main.changes import SignatureChanged
from main2main.checks.problem import Problem, dotted
from main2main.findings import Finding, Kind, Role, Severity, Site, Span
from main2main.plugin import Plugin
from main2main.upstream import Revision
from main2main.uses.catalogue import Catalogue
from main2main.uses.records import Location

_ACCEPT = re.compile(rb"\bmain2main:\s*accept\b[\s:]*([^\s:#][^#]*)", re.IGNORECASE)


class Verdict(NamedTuple):
    file: str
    locations: list[Location]
    problem: Problem
    cause: Revision | None = None


def findings(plugin: Plugin, verdicts: Iterable[Verdict]) -> list[Finding]:
    """One for each place, kind and cause."""
    found: dict[object, Finding] = {}
    reasons = functools.cache(lambda file: _accepted(plugin.files[file]))
    for file, locations, problem, cause in verdicts:
        if problem.elsewhere:
            file, locations = problem.elsewhere[0], [problem.elsewhere[1]]
        for location in locations:
            span = Span(*location[:4])
            line = span.end_line if problem.role is Role.ATTRIBUTE else span.line + problem.line
            site = Site(file, line, span, problem.role, location[4])
            finding = Finding(
                site,
                problem.kind,
                problem.severity,
                dotted(problem.symbol),
                problem.message,
                problem.advice,
                problem.old,
                problem.new,
                cause,
                problem.change,
                accepted=reasons(file).get(line) or reasons(file).get(span.line),
            )
            # A call's message lists all that is wrong with its arguments, while a class may lack several members.
            aspect = None if isinstance(problem.change, SignatureChanged) else problem.kind
            lacked = problem.symbol if problem.kind in (Kind.ABSTRACT_ADDED, Kind.ATTRIBUTE_ADDED) else None
            key = file, span, cause, aspect, lacked
            found[key] = _joined(found[key], finding) if key in found else finding
    return sorted(found.values(), key=lambda each: (each.site.file, each.site.line, each.site.span, each.symbol))


def unparsable(catalogue: Catalogue) -> list[Finding]:
    errors = {file: scanned.error for file, scanned in catalogue.files.items() if scanned.error}
    return [
        Finding(
            Site(file, line, Span(line, 0, line, 0), Role.OTHER),
            Kind.UNPARSABLE,
            Severity.BREAK,
            "",
            f"The file cannot be parsed: {reason}.",
            "Mend it, or run main2main with a Python that knows its syntax.",
        )
        for file, (line, reason) in errors.items()
    ]


def _joined(first: Finding, second: Finding) -> Finding:
    """One commit may change several lines of a copy."""
    if first.kind is not Kind.BODY_DRIFT:
        return first
    return replace(first, old=_followed_by(first.old, second.old), new=_followed_by(first.new, second.new))


def _followed_by(text: str, more: str) -> str:
    return text if more in text else f"{text}\n{more}".lstrip()


def _accepted(source: bytes) -> dict[int, str]:
    """The reasons that comments give, by line."""
    lines = source.splitlines() if b"main2main" in source.lower() else []
    comments = (_ACCEPT.search(line.partition(b"#")[2]) for line in lines)
    return {number: each[1].decode(errors="replace").strip() for number, each in enumerate(comments, 1) if each}
