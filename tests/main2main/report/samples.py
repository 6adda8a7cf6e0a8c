"""Results made by hand, so that the formats are tested apart from the analysis."""

from dataclasses import replace

from main2main.findings import Finding, Kind, Role, Severity, Site, Span
from main2main.outcome import Edit, Failure, OpenItem, Outcome, Shim, Step, Verified
from main2main.report import Basis, Survey
from main2main.upstream import Revision

HOSTILE = (
    "@octocat fixes #1, closes GH-2 and https://example.org/a/b/issues/3 | <img src=x> [a](b) `x|y` \x1b[2J\n::stop"
)


def revision(letter, subject="", release=None):
    return Revision(letter * 40, letter * 40, subject, release)


START, END, RELEASE = revision("a"), revision("e"), revision("f", release="0.18.0")
RENAME, TUNING = revision("b", "[Core] Rename the loader (#101)"), revision("c", "Tune the scheduler (#102)")
BASIS = Basis("vllm_toy", "vllm_commit.txt", RELEASE)


def finding(file="vllm_toy/a.py", line=3, scope="", **details):
    site = Site(file, line, Span(line, 0, line, 1), Role.IMPORT, scope)
    message, advice = "`load` is now `load_model`.", "Use the new name."
    usual = Finding(
        site, Kind.SYMBOL_RENAMED, Severity.BREAK, "vllm.m.load", message, advice, "load()", "load_model()", RENAME
    )
    return replace(usual, **details)


def drift(file="vllm_toy/a.py", line=1, **details):
    body = {"old": "def step():\n    a\n    b\n    c", "new": "def step():\n    a\n    b\n    d", "advice": "Merge it."}
    what = {"kind": Kind.BODY_DRIFT, "severity": Severity.DRIFT, "message": "`step` changed.", "cause": TUNING}
    return finding(file, line, "Runner.step", **body | what | details)


FINDINGS = (drift(), finding("vllm_toy/b.py", 9), finding(), finding("vllm_toy/c.py", accepted="never imported"))
SURVEY = Survey(FINDINGS, START, END)
SHIM = Shim("vllm_toy/a.py", "Runner.load", "vllm.m.load", RENAME.id, "renamed after 0.18.0", "0.18.0 is dropped")
OUTCOME = Outcome(
    START,
    END,
    END,
    RELEASE,
    steps=(
        Step(START, RENAME, 12, (Edit(finding(), "load becomes load_model"),), (SHIM,), (), Verified.PASSED, "1" * 40),
        Step(RENAME, END, 30, verified=Verified.FAILED, commit="2" * 40),
    ),
    open_items=(OpenItem(drift(), "the merge conflicts"),),
    verify_command="pytest -x",
    failures=(Failure(TUNING, "FAILED test_step"),),
    notices=("The fixer's work was dropped.",),
)


def outcome_saying(text):
    """One in which every text that comes from elsewhere is `text`."""
    cause = revision("b", text)
    found = finding(message=text, advice=text, old=text, new="```\nnew", cause=cause)
    step = Step(START, cause, 1, (Edit(found, text),), (Shim("a.py", text, text, cause.id, text, text),), (found,))
    return Outcome(
        START, END, END, None, (step,), (OpenItem(found, text),), text, (Failure(cause, text),), notices=(text,)
    )
