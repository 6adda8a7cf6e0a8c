from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from main2main.errors import BadInput
from main2main.pin import Pin, find_pin, find_release
from main2main.upstream.clone import Clone
from tests.main2main.repos import Repo, make_upstream


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    repo = make_upstream(tmp_path_factory.mktemp("pin"))
    repo.commit(tag="v1.0.0")
    repo.commit(subject="Later")
    return Clone(repo.path)


@pytest.mark.parametrize(
    "layout",
    [b"%b", b"%b\n", b"\xef\xbb\xbf%b\r\n", b"# v1.0.0, caf\xe9\r\n\r\n  %b  # why\r\n", b"#\r%b\r", b"%b\xc2\xa0\n"],
)
def test_reads_and_moves_a_pin_as_people_save_it(tmp_path, upstream, layout):
    old, new = upstream.resolve("v1.0.0"), upstream.newest()
    for spelling in (old.id, old.id[:9], "v1.0.0"):
        (tmp_path / "vllm_commit.txt").write_bytes(layout % spelling.encode())
        pin = find_pin(tmp_path, None, upstream)
        assert (pin.path, pin.branch, pin.revision) == ("vllm_commit.txt", None, old)
        assert pin.moved(new) == layout % new.id.encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"# nothing\n", "has 0 words"),
        (b"v1.0.0\nmain\n", "has 2 words"),
        (b"v9\n", "unknown or ambiguous revision 'v9'"),
        ("v1.0.0".encode("utf-16"), "not UTF-8"),
        (b"#" * 100_000, "larger than"),
    ],
    ids=["empty", "two", "unknown", "utf-16", "large"],
)
def test_a_bad_pin_is_named(tmp_path, upstream, content, message):
    (tmp_path / "vllm_commit.txt").write_bytes(content)
    with pytest.raises(BadInput, match=rf"vllm_commit\.txt.*{message}"):
        _ = find_pin(tmp_path, None, upstream).revision


def test_a_pin_that_is_asked_for_must_exist_in_the_plugin(tmp_path, upstream):
    (root := tmp_path / "plugin").mkdir()
    (tmp_path / "outside").write_text("v1.0.0")
    assert find_pin(root, None, upstream) is None
    for name, message in {"pin": "does not exist", "branch:pin": "is the branch", "../outside": "outside the"}.items():
        with pytest.raises(BadInput, match=message):
            find_pin(root, name, upstream)


def test_detects_the_pin_and_release_in_dot_github(tmp_path, upstream):
    Repo(tmp_path).write({".github/vllm-main-verified.commit": "main", ".github/vllm-release-tag.commit": "v1.0.0\n"})
    assert find_pin(tmp_path, None, upstream).revision == upstream.newest()
    for named in (None, "1.0.0", ".github/vllm-release-tag.commit"):
        assert find_release(tmp_path, named, upstream).release == "1.0.0"
    assert find_release(tmp_path, "none", upstream) is None


def test_a_detected_release_that_upstream_lacks_says_how_to_go_on(tmp_path, upstream):
    Repo(tmp_path).write({".github/vllm-release-tag.commit": "v9"})
    with pytest.raises(BadInput, match=r"vllm-release-tag\.commit.*--release none"):
        find_release(tmp_path, None, upstream)


def test_a_pin_on_another_branch_is_found_in_a_clone(tmp_path, upstream):
    origin, branch = Repo.create(tmp_path / "origin", {"a": ""}), "vllm/last-good-commit-for-toy"
    origin.git("switch", "-qc", branch)
    origin.commit({"VLLM_STABLE_COMMIT": "v1.0.0\n"})
    origin.git("clone", "-q", "-b", "main", ".", tmp_path / "clone")
    for named in (None, f"{branch}:VLLM_STABLE_COMMIT"):
        pin = find_pin(tmp_path / "clone", named, upstream)
        assert (pin.branch, pin.path, pin.revision.release) == (branch, "VLLM_STABLE_COMMIT", "1.0.0")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([b"v1", b"#", b" ", b"\n", b"\r", b"\0", b"\xef\xbb\xbf", b"\xff"]), max_size=8))
def test_any_pin_is_refused_or_moves_and_moves_back(pieces):
    content = b"".join(pieces)
    names = SimpleNamespace(resolve=lambda name: SimpleNamespace(id=name))
    pin = Pin("pin", None, content, names)
    try:
        start = pin.revision
    except BadInput:
        return
    moved = Pin("pin", None, pin.moved(SimpleNamespace(id="v2")), names)
    assert (moved.revision.id, moved.moved(start)) == ("v2", content)
