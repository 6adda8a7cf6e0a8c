import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from main2main.outcome import OpenItem
from main2main.report import inert, markdown
from tests.main2main.report.samples import BASIS, HOSTILE, OUTCOME, SURVEY, drift, finding, outcome_saying

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [*"`*_[]()<>|&~#@!\\:-+= \n\t1a.", "```", "<b>", "&amp;", "http://a.b", "1. ", "---"]


def shape(text):
    """The document's structure, without its words and inline code."""
    tokens = [each for token in PARSER.parse(text) for each in (token, *(token.children or ()))]
    return [(token.type, token.attrGet("href")) for token in tokens if token.type not in ("text", "code_inline")]


def test_the_body_has_every_part():
    body = markdown.outcome(OUTCOME)
    assert body.startswith("**Needs a person.** Reached eeeeeeee: 2 steps, 1 edit, 1 shim.")
    assert re.findall("^### (.*)", body, re.MULTILINE) == [
        "Left for a person",
        "Steps",
        "Edits",
        "Shims",
        "Verification",
    ]
    for part in (
        "- [ ] **drift**",
        "| 12 | 1 | 1 | passed |",
        "/pull/101)",
        "(v0.18.0)",
        "FAILED test_step",
        "dropped",
    ):
        assert part in body
    assert PARSER.render(body).count("<table>") == 3


def test_says_when_nothing_was_run():
    body = markdown.outcome(replace(OUTCOME, verify_command=None, failures=()))
    assert body.startswith("**Ready.**")
    assert "Nothing was run" in body


def test_a_check_is_a_checklist_with_breaks_first():
    report = markdown.survey(SURVEY, BASIS)
    assert re.findall(r"^- (\[.\]) \*\*(\w+)", report, re.MULTILINE) == [
        ("[ ]", "break"),
        ("[x]", "break"),
        ("[ ]", "drift"),
    ]
    assert r"Pin: vllm\_commit.txt. Release: ffffffff (v0.18.0)." in report


def test_upstream_pings_nobody_and_closes_nothing():
    body = markdown.outcome(outcome_saying(HOSTILE))
    assert not re.search(r"#\d|GH-\d|issues/\d|\x1b", body)
    prose = re.sub(r"<pre>.*?</pre>", "", PARSER.render(body), flags=re.DOTALL)
    assert not re.search(r"@\w|<img|://example", prose)
    assert "octocat" in prose


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join).filter(str.strip))
def test_no_text_changes_the_structure(text):
    assert shape(markdown.outcome(outcome_saying(text))) == shape(markdown.outcome(outcome_saying("plain")))


def test_a_commit_message_gets_no_reference_trailer_or_order_to_skip_ci():
    message = inert.commit_message(f"{HOSTILE} [skip ci]\n\nSigned-off-by: x")
    assert not re.search(r"#\d|GH-\d|issues/\d|@\w|\[skip|\n", message)
    assert inert.commit_message("[Core] Fix a_b (#1)").replace(inert.PARTING, "") == "[Core] Fix a_b (#1)"


@pytest.mark.parametrize("limit", [65_536, 8_000, 200])
def test_fits_the_limit_and_keeps_the_breaks_longest(limit):
    items = [OpenItem(drift(line=line, message=f"é {line}"), "conflict") for line in range(1, 900)]
    items.append(OpenItem(finding("vllm_toy/z.py"), "unsure"))
    body = markdown.outcome(replace(OUTCOME, open_items=tuple(items), steps=OUTCOME.steps * 300), limit=limit)
    assert limit * 0.8 < len(body.encode()) <= limit
    assert "1 break, 899 drifts" in body
    if limit > 200:
        assert all(part in body for part in ("vllm_toy/z.py:3", "more, left out to fit", "### Verification"))
