"""Ranges, releases, odd files and the cache."""

import os
from pathlib import Path

import pytest

from main2main.findings import Kind
from tests.main2main.repos import findings, make_plugin, make_upstream, run

CORE, USER = "vllm/core.py", "vllm_toy/user.py"
BODY = "def {}(items):\n    total = sum(items)\n    padded = total + total % 8\n    return max(padded, 16)\n"


@pytest.fixture
def upstream(tmp_path):
    return make_upstream(tmp_path, {CORE: BODY.format("first")})


def test_a_reverted_break_is_none(tmp_path, upstream):
    plugin = make_plugin(tmp_path, {USER: "from vllm.core import first"}, upstream)
    upstream.commit({CORE: ""})
    upstream.commit({CORE: BODY.format("first")})
    assert findings("check", plugin, upstream) == []


def test_a_break_that_was_reverted_and_landed_again_names_the_last_commit(tmp_path, upstream):
    plugin = make_plugin(tmp_path, {USER: "from vllm.core import first"}, upstream)
    upstream.commit({CORE: ""})
    for number in range(6):
        upstream.commit({"vllm/quiet.py": f"a = {number}"})
    upstream.commit({CORE: BODY.format("first")})
    again = upstream.commit({CORE: ""})
    assert [each["upstream_commit"] for each in findings("check", plugin, upstream)] == [again]


def test_a_name_is_followed_through_several_changes(tmp_path, upstream):
    plugin = make_plugin(tmp_path, {USER: "from vllm.core import first"}, upstream)
    cause = upstream.commit({CORE: BODY.format("second")})
    upstream.commit({CORE: "", "vllm/other.py": BODY.format("second")})
    [found] = findings("check", plugin, upstream)
    assert found["upstream_commit"] == cause
    assert "vllm.other.second" in found["message"]


def test_a_range_from_a_release_on_a_side_branch(tmp_path, upstream):
    upstream.git("switch", "-qc", "release")
    upstream.commit({"vllm/backport.py": "a = 1"}, tag="v0.1.0")
    plugin = make_plugin(tmp_path, {USER: "import vllm.backport\nfrom vllm.core import first"}, upstream)
    upstream.git("switch", "-q", "main")
    upstream.commit({"vllm/backport.py": "a = 1"})
    cause = upstream.commit({CORE: ""})
    assert [(each["line"], each["upstream_commit"]) for each in findings("check", plugin, upstream)] == [(2, cause)]


def test_the_supported_release_is_checked_too(tmp_path, upstream):
    upstream.commit(tag="v0.1.0")
    upstream.commit({CORE: BODY.format("second")})
    source = "from vllm import core\nif not vllm_version_is('0.1.0'):\n    core.second([])\ncore.second([])"
    plugin = make_plugin(tmp_path, {USER: source}, upstream)
    for command in ("check", "audit"):
        assert run(command, plugin, upstream).exit_code == 0
        assert [each["line"] for each in findings(command, plugin, upstream, "--release", "v0.1.0")] == [4]


def test_what_is_broken_on_both_is_not_the_releases_fault(tmp_path, upstream):
    upstream.commit(tag="v0.1.0")
    upstream.commit({CORE: BODY.format("second")})
    plugin = make_plugin(tmp_path, {USER: "from vllm.core import never"}, upstream)
    assert findings("check", plugin, upstream, "--release", "v0.1.0") == []
    assert len(findings("audit", plugin, upstream, "--release", "v0.1.0")) == 1


@pytest.mark.parametrize(("comment", "exit_code"), [("main2main: accept never imported", 0), ("main2main: accept", 1)])
def test_a_comment_accepts_a_finding_only_with_a_reason(tmp_path, upstream, comment, exit_code):
    plugin = make_plugin(tmp_path, {USER: f"from vllm.core import first  # {comment}"}, upstream)
    upstream.commit({CORE: ""})
    assert run("check", plugin, upstream).exit_code == exit_code


@pytest.mark.parametrize(
    "source",
    [
        b"\xef\xbb\xbf# caf\xc3\xa9\r\nfrom vllm.core import first\r\n",
        b"# coding: latin-1\nfrom vllm.core import first  # caf\xe9",
        b"if 1:\r\tfrom vllm.core import first\r",
    ],
)
def test_files_as_people_save_them(tmp_path, upstream, source):
    plugin = make_plugin(tmp_path, {USER: source}, upstream)
    upstream.commit({CORE: ""})
    assert [(each["line"], each["kind"]) for each in findings("check", plugin, upstream)] == [(2, "symbol-removed")]


@pytest.mark.parametrize("source", [b"def (", b"a = '\xff'", b"a\0", b"a = " + b"1 + " * 50_000 + b"1", b"(" * 500])
def test_an_unparsable_file_is_named_and_the_rest_is_checked(tmp_path, upstream, source):
    plugin = make_plugin(tmp_path, {USER: "from vllm.core import first", "vllm_toy/bad.py": source}, upstream)
    upstream.commit({CORE: ""})
    found = [(each["file"], each["kind"]) for each in findings("check", plugin, upstream)]
    assert sorted(found) == [("vllm_toy/bad.py", "unparsable"), (USER, "symbol-removed")]


def test_a_damaged_cache_changes_nothing(tmp_path, upstream, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    plugin = make_plugin(tmp_path, {USER: "from vllm.core import first"}, upstream)
    upstream.commit({CORE: ""})
    expected = findings("check", plugin, upstream)
    for damage in (lambda data: data[:-3], lambda data: data[:9] + os.urandom(4) + data[13:], lambda data: b""):
        entries = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
        assert entries
        for path in entries:
            path.write_bytes(damage(path.read_bytes()))
        assert findings("check", plugin, upstream) == expected


def test_a_plugin_large_enough_for_several_cores(tmp_path, upstream):
    uses = "".join(f"def f{number}():\n    return core.first([], {'x' * 400}{number})\n" for number in range(110))
    files = {f"vllm_toy/m{number}.py": f"from vllm import core\n{uses}" for number in range(20)}
    upstream.commit({CORE: "def first(items, more): ..."})
    plugin = make_plugin(tmp_path, files, upstream)
    upstream.commit({CORE: "def first(items): ..."})
    assert len(findings("check", plugin, upstream)) == 20 * 110


def test_every_kind_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/findings.md").read_text()
    assert [kind for kind in Kind if f"| `{kind}` |" not in manual] == []


def test_an_audit_of_a_try_that_holds_more_than_imports(tmp_path, upstream):
    source = """
    def f():
        try:
            global first
            from vllm.core import first
        except ImportError:
            pass
    """
    assert findings("audit", make_plugin(tmp_path, {USER: source}, upstream), upstream) == []
