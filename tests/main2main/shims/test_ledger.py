import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from main2main.findings import Kind, Severity
from main2main.outcome import Shim
from main2main.shims.entries import Open
from main2main.shims.ledger import Ledger, parse
from tests.main2main.repos import make_plugin, make_upstream, run

FIRST = Shim("a.py", "", "vllm.a.f", "1" * 40, "It moved.", "later")
SECOND = Shim("b.py", "B.run", "vllm.b.g", "2" * 40, "It takes more.\n[[shim]]", "later")
WRITTEN = '''\
# Our own heading.
format = 1

# About the first.
[[shim]]
file = "a.py"
scope = ""
symbol = "vllm.a.f"  # ask Kim
upstream_commit = "1111111111111111111111111111111111111111"
reason = "It moved."
until = "later"

# ---- The model runner ----

# About the second.
[[shim]]
file = 'b.py'
scope = "B.run"
symbol = "vllm.b.g"
upstream_commit = "2222222222222222222222222222222222222222"
reason = """
It takes more.
[[shim]]"""
until = "later"
owner = "a key of our own"
'''
STORED_BY_0_1 = """\
format = 1

[[open]]
file = "a.py"
scope = "A.run"
kind = "override-orphaned"
symbol = "vllm.a.A.run"
severity = "break"
since = "v0.18.0"
upstream_commit = "v0.19.0"
line = 7
message = "It is gone."
why = "nothing took its place"

[[failing]]
upstream_commit = "v0.19.0"

[[adapted]]
upstream_commit = "v0.19.0"
"""


@pytest.mark.parametrize("saved", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_entries_come_and_go_and_everything_else_stays_as_it_was_saved(saved):
    ledger = parse("shims.toml", saved(WRITTEN))
    first = WRITTEN[WRITTEN.index("\n# About the first") : WRITTEN.index("\n# ----")]

    assert ledger.shims == (FIRST, SECOND)
    assert ledger.plus([FIRST]).content == saved(WRITTEN).encode()
    assert ledger.minus([FIRST]).content == saved(WRITTEN.replace(first, "")).encode()
    again = ledger.minus([FIRST]).plus([FIRST]).content.decode()
    assert parse("shims.toml", again).shims == (SECOND, FIRST)
    assert again == saved(again.removeprefix("\ufeff").replace("\r\n", "\n"))


def test_the_file_goes_with_its_last_entry_unless_a_person_wrote_in_it():
    content = Ledger("shims.toml").plus([FIRST]).content.decode()

    assert parse("shims.toml", content).minus([FIRST]).content is None
    assert parse("shims.toml", content + "# Mine").minus([FIRST]).content.endswith(b"# Mine")


@pytest.mark.parametrize("text", ["", "\n", "format = 1", "format = 1\n# no line end"])
def test_an_entry_can_be_added_to_a_bare_file(text):
    assert parse("shims.toml", parse("shims.toml", text).plus([FIRST]).content.decode()).shims == (FIRST,)


def test_format_1_stays_readable():
    ledger = parse("shims.toml", STORED_BY_0_1)

    what = "a.py", "A.run", Kind.OVERRIDE_ORPHANED, "vllm.a.A.run", Severity.BREAK
    assert ledger.open == (Open(*what, "v0.18.0", "v0.19.0"),)
    assert tomllib.loads(Ledger("shims.toml").plus(ledger.open).content.decode())["open"][0]["line"] == 7


@settings(derandomize=True, max_examples=60, database=None, deadline=None)
@given(st.text())
def test_any_text_stays_a_value(reason):
    shim = Shim("a.py", "", "vllm.a", "1", reason, "later")
    assert parse("shims.toml", Ledger("shims.toml").plus([shim, FIRST]).content.decode()).shims == (shim, FIRST)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("format = 2\n[[unheard-of]]\n", "format 2, and this main2main reads up to 1: upgrade"),
        (WRITTEN.replace("format = 1\n", ""), "`format = 1`"),
        (WRITTEN.replace("[[shim]]\nfile = 'b", "[[shims]]\nfile = 'b"), "only [[shim]], [[open]]"),
        (WRITTEN.replace('scope = "B.run"\n', ""), "line 16: `scope` is missing"),
        (WRITTEN.replace('"B.run"', "3"), "`scope` must be a string"),
        ("format = 1\n[failing]\nupstream_commit = 'x'\n", "must be written [[failing]]"),
        (STORED_BY_0_1.replace('"break"', '"bad"'), "'bad' is not a valid Severity"),
        (WRITTEN + "<<<<<<< HEAD\n", "line 26"),
        (WRITTEN.encode("utf-16"), "not UTF-8"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, cause):
    upstream = make_upstream(tmp_path)
    plugin = make_plugin(tmp_path, {"shims.toml": content}, upstream)
    upstream.commit()

    result = run("sync", plugin, upstream)

    assert result.exit_code == 2 and "shims.toml" in result.stderr and cause in " ".join(result.stderr.split())
    assert plugin.git("status", "--porcelain") == ""
