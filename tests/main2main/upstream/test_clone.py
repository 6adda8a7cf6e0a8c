import pytest
from packaging.version import Version

from main2main.errors import BadInput
from main2main.upstream.clone import Clone
from tests.main2main.repos import Repo, make_upstream


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """a - b - c - merge - d on main. `fix` branches from b and is tagged; `topic` from a, and is merged."""
    repo = make_upstream(tmp_path_factory.mktemp("history"))
    shas = {"a": repo.commit({"vllm/a.py": "a = 1"}, "A", tag="v0.1.0")}
    shas["b"] = repo.commit({"vllm/a.py": "a = 2"}, "B is\ntwo lines (#7)\n\nAnd a body")
    repo.git("switch", "-qc", "release")
    shas["fix"] = repo.commit({"vllm/fix.py": "fix = 1"}, "Fix", tag="v0.2.0rc1")
    repo.git("tag", "-am", "Release", "v0.2.0")
    repo.git("switch", "-qc", "topic", shas["a"])
    shas["topic"] = repo.commit({"vllm/topic.py": "topic = 1"}, "Topic")
    repo.git("switch", "-q", "main")
    shas["c"] = repo.commit({"vllm/a.py": "a = 3"}, "Ünïcode", tag="very-old")
    repo.git("merge", "-q", "--no-edit", "topic")
    shas["merge"] = repo.head
    shas["d"] = repo.commit({"vllm/a.py": None}, "D")
    return repo, shas


def cloned(repo, path, *flags):
    repo.git("clone", "-q", "-c", "user.name=Test", *flags, f"file://{repo.path}", path)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_spelling_of_a_release_is_the_same_revision(history):
    repo, shas = history
    clone = Clone(repo.path)
    for name in ("v0.2.0", "0.2.0", "release", shas["fix"], shas["fix"][:7], shas["fix"].upper()):
        revision = clone.resolve(name)
        assert (revision.id, revision.release) == (shas["fix"], "0.2.0")


def test_a_revision_has_the_same_subject_by_name_and_in_a_walk(history):
    repo, _ = history
    clone = Clone(repo.path)
    way = clone.walk(clone.resolve("v0.1.0"), clone.newest())
    assert [each.subject for each in way] == [clone.resolve(each.id).subject for each in way]
    assert (way[1].subject, way[1].pull_request, way[2].subject) == ("B is two lines (#7)", 7, "Ünïcode")


@pytest.mark.parametrize("name", ["nope", "", "--all", "main\nmain", "a b", "main:vllm", "0" * 40, "\udcff"])
def test_an_unknown_revision_is_refused_and_the_clone_still_answers(history, name):
    repo, shas = history
    clone = Clone(repo.path)
    with pytest.raises(BadInput, match="unknown or ambiguous revision"):
        clone.resolve(name)
    assert clone.resolve("main").id == shas["d"]


@pytest.mark.parametrize(
    ("start", "end", "way"),
    [
        ("a", "d", "a b c merge d"),
        ("b", "b", "b"),
        ("fix", "d", "b c merge d"),
        ("topic", "d", "topic merge d"),
        ("c", "fix", "b fix"),
    ],
)
def test_walks_by_first_parents(history, start, end, way):
    repo, shas = history
    clone = Clone(repo.path)
    walked = clone.walk(clone.resolve(shas[start]), clone.resolve(shas[end]))
    assert [each.id for each in walked] == [shas[name] for name in way.split()]


def test_a_reversed_range_is_refused(history):
    repo, shas = history
    clone = Clone(repo.path)
    with pytest.raises(BadInput, match="reversed"):
        clone.walk(clone.newest(), clone.resolve(shas["b"]))


def test_versions_are_those_of_a_build(history, tmp_path):
    repo, shas = history
    clone = Clone(repo.path)
    assert clone.version(clone.resolve(shas["fix"])) == "0.2.0"
    assert Version(clone.version(clone.resolve(shas["c"]))).public == "0.1.1.dev2"
    untagged = Clone(cloned(repo, tmp_path / "untagged", "--no-tags"))
    assert Version(untagged.version(untagged.resolve(shas["c"]))).public == "0.1.dev4"


def test_the_newest_is_on_main_wherever_the_clone_stands(history, tmp_path):
    repo, shas = history
    working = Repo(cloned(repo, tmp_path / "working"))
    working.git("switch", "-qC", "main", shas["b"])
    working.git("switch", "-q", "--detach", shas["a"])
    assert Clone(working.path).newest().id == shas["d"]


def test_a_bare_clone_needs_no_config_and_ignores_the_git_dir_of_a_hook(history, tmp_path, monkeypatch):
    repo, shas = history
    bare = cloned(repo, tmp_path / "bare", "--bare")
    (bare / "config").unlink()
    monkeypatch.setenv("GIT_DIR", str(tmp_path))
    assert Clone(bare).store.read(f"{shas['b']}:vllm/a.py") == "a = 2"


def test_a_shallow_clone_says_what_it_lacks(history, tmp_path):
    repo, shas = history
    clone = Clone(cloned(repo, tmp_path / "shallow", "--depth=1", "--no-single-branch"))
    with pytest.raises(BadInput, match="shallow"):
        clone.resolve(shas["b"])
    with pytest.raises(BadInput, match="shallow"):
        clone.walk(clone.resolve("release"), clone.newest())


def test_a_partial_clone_is_read_in_full_and_never_changed(history, tmp_path):
    repo, shas = history
    repo.git("config", "uploadpack.allowFilter", "true")
    path = cloned(repo, tmp_path / "partial", "--bare", "--filter=blob:none")
    before = contents(path)
    store, whole = Clone(path).store, Clone(repo.path).store

    assert store.grep(shas["merge"], ["topic", "absent"]) == {"topic": ["vllm/topic.py"], "absent": []}
    assert store.diff(shas["a"], shas["fix"]) == whole.diff(shas["a"], shas["fix"])
    (step,) = store.changes([shas["a"], shas["b"]])
    assert store.read(step["vllm/a.py"]) == "a = 2"
    assert contents(path) == before


def test_a_missing_object_is_an_error_and_never_an_empty_answer(tmp_path):
    repo = make_upstream(tmp_path, {"vllm/a.py": "word"})
    blob = repo.git("rev-parse", "HEAD:vllm/a.py")
    (repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    store = Clone(repo.path).store
    with pytest.raises(BadInput, match="lacks the object"):
        store.read(blob)
    with pytest.raises(BadInput, match="git grep failed"):
        store.grep(repo.head, ["word"])


def test_what_is_no_clone_of_vllm_is_refused(tmp_path):
    with pytest.raises(BadInput, match="is not a git clone"):
        Clone(tmp_path)
    with pytest.raises(BadInput, match="is it a clone of vLLM"):
        Clone(Repo.create(tmp_path / "other", {"other/a.py": ""}).path).newest()
