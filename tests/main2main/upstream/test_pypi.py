import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from main2main.errors import BadInput
from main2main.upstream import wheels
from main2main.upstream.pypi import PyPI
from tests.main2main.upstream.damage import DAMAGE


@pytest.fixture
def releases(index):
    for version in ("0.9.0", "0.10.0", "0.10.0.post1", "0.11.0", "0.12.0rc1"):
        index.publish(version, {"vllm/a.py": f"version = '{version}'"})
    index.publish("0.9.1", {"vllm/a.py": "withdrawn"}, yanked=True)
    return index


def source(version):
    pypi = PyPI()
    return pypi.store.read(pypi.store.tree(pypi.resolve(version).sha)["vllm/a.py"])


def test_revisions_are_releases_in_the_order_of_their_versions(releases):
    pypi = PyPI()
    way = pypi.walk(pypi.resolve("0.9"), pypi.newest())
    assert [each.id for each in way] == ["v0.9.0", "v0.10.0", "v0.10.0.post1", "v0.11.0"]
    assert (way[1].short, way[1].release, pypi.version(way[1])) == ("v0.10.0", "0.10.0", "0.10.0")
    assert pypi.walk(way[1], pypi.resolve("v0.10.0")) == [way[1]]


def test_yanked_releases_and_candidates_are_there_by_name(releases):
    assert (source("0.9.1"), source("v0.12.0rc1")) == ("withdrawn", "version = '0.12.0rc1'")


def test_bad_revisions_are_refused(releases):
    pypi = PyPI()
    with pytest.raises(BadInput, match="is no release"):
        pypi.resolve("c7aa186d")
    with pytest.raises(BadInput, match=r"unknown revision '0\.8'.*newest is v0\.11\.0"):
        pypi.resolve("0.8")
    with pytest.raises(BadInput, match="reversed"):
        pypi.walk(pypi.newest(), pypi.resolve("0.9.0"))


def test_only_the_releases_that_are_read_get_downloaded(releases):
    pypi = PyPI()
    first, second, *_, last = pypi.walk(pypi.resolve("0.9.0"), pypi.newest())
    assert releases.downloaded() == set()
    assert list(pypi.store.diff(first.sha, last.sha)) == ["vllm/a.py"]
    assert releases.downloaded() == {"0.9.0", "0.11.0"}
    assert [list(step) for step in pypi.store.changes([first.sha, second.sha])] == [["vllm/a.py"]]
    assert pypi.store.grep(second.sha, ["version"]) == {"version": ["vllm/a.py"]}


def test_binaries_are_not_downloaded(index):
    index.publish("1.0", {"vllm/_C.so": bytes(20_000_000), "vllm/a.py": "a", "vllm/z.so": bytes(20_000_000)})
    assert source("1.0") == "a"
    assert sum(size for _, size in index.served) < 2_000_000


def test_an_index_with_html_pages_and_no_ranges_serves_too(releases):
    releases.modern = False
    assert source("0.10.0") == "version = '0.10.0'"


def test_a_release_in_the_cache_needs_no_network_and_a_new_one_is_seen(releases, monkeypatch):
    source("0.9.0")
    releases.served.clear()
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert source("0.9.0") == "version = '0.9.0'"
    assert releases.served == []

    releases.publish("0.13.0", {})
    assert PyPI().newest().id == "v0.13.0"


def test_odd_names_in_a_wheel_reach_neither_the_store_nor_the_disk(index, tmp_path):
    odd = ["../escape.py", f"{tmp_path}/escape.py", "vllm/../../escape.py", "vllm/.git/escape.py", "vllm/a\nescape.py"]
    index.publish("1.0", dict.fromkeys(odd, "escaped"))
    pypi = PyPI()
    assert pypi.store.run("ls-tree", "-r", "--name-only", pypi.store.obtain(pypi.newest().sha)) == "vllm/__init__.py\n"
    assert list(tmp_path.rglob("*escape*")) == []


def test_a_wheel_past_the_limit_is_refused(releases, monkeypatch):
    monkeypatch.setattr(wheels, "SOURCE_LIMIT", 5)
    with pytest.raises(BadInput, match="limit"):
        source("0.9.0")


def test_a_corrupt_download_is_refused_and_not_kept(index):
    index.publish("1.0", {"vllm/a.py": "right"})
    index.wheels = {name: wheel.replace(b"right", b"wrong") for name, wheel in index.wheels.items()}
    with pytest.raises(BadInput, match="CRC"):
        source("1.0")
    index.publish("1.0", {"vllm/a.py": "right"})
    assert source("1.0") == "right"


def test_a_failing_index_is_named_without_its_password(index, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"http://someone:hunter2@{index.address}/elsewhere")
    with pytest.raises(BadInput, match=r"cannot read .*/elsewhere/vllm/: 404") as error:
        PyPI().newest()
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_changes_no_result(releases, cache, damage):
    source("0.9.0")
    DAMAGE[damage](cache)
    assert source("0.9.0") == "version = '0.9.0'"


def test_threads_can_share_a_store(releases):
    pypi = PyPI()
    versions = ["0.9.0", "0.10.0", "0.11.0"] * 40
    blobs = [f"{pypi.resolve(version).sha}:vllm/a.py" for version in versions]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(pypi.store.read, blobs)) == [f"version = '{version}'" for version in versions]


def test_runs_can_share_an_empty_cache(releases):
    versions = ["0.9.0", "0.9.0", "0.10.0", "0.11.0"]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(source, versions)) == [f"version = '{version}'" for version in versions]
