from concurrent.futures import ThreadPoolExecutor

import pytest

from main2main.errors import BadInput
from main2main.upstream.sources import is_path, open_upstream
from tests.main2main.repos import make_upstream
from tests.main2main.upstream.damage import DAMAGE


@pytest.fixture
def origin(tmp_path):
    return make_upstream(tmp_path, {"vllm/a.py": "a = 1"})


def newest_source(origin):
    upstream = open_upstream(f"file://{origin.path}")
    return upstream.store.read(upstream.store.tree(upstream.newest().sha)["vllm/a.py"])


def test_each_run_sees_new_commits_and_tags(origin):
    assert newest_source(origin) == "a = 1"
    origin.commit({"vllm/a.py": "a = 2"}, tag="v1.0.0")
    upstream = open_upstream(f"file://{origin.path}")
    assert (upstream.newest().id, upstream.newest().release) == (origin.head, "1.0.0")


def test_follows_a_default_branch_of_another_name_that_was_rewritten(origin):
    origin.git("branch", "-m", "trunk")
    origin.commit({"vllm/a.py": "a = 2"})
    assert newest_source(origin) == "a = 2"
    origin.git("reset", "-q", "--hard", "HEAD~")
    assert newest_source(origin) == "a = 1"


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_changes_no_result(origin, cache, damage):
    newest_source(origin)
    DAMAGE[damage](cache)
    assert newest_source(origin) == "a = 1"


def test_runs_can_share_an_empty_cache(origin):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(newest_source, [origin] * 4)) == ["a = 1"] * 4


def test_a_failed_fetch_does_not_show_or_store_the_password(index, cache):
    with pytest.raises(BadInput, match="cannot fetch") as error:
        open_upstream(f"http://someone:hunter2@{index.address}/vllm.git")
    assert "hunter2" not in str(error.value)
    assert not any(b"hunter2" in path.read_bytes() for path in cache.rglob("*") if path.is_file())


def test_tells_paths_from_the_rest():
    assert all(map(is_path, ["../vllm", "./pypi", "/src/vllm.git"]))
    assert not any(map(is_path, ["pypi", "PyPI", "https://example.org/vllm", "git@example.org:vllm.git"]))
