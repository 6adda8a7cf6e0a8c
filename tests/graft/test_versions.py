import pytest

from graft import PatchError
from graft.versions import admits


@pytest.fixture
def m(world):
    return world.load("up.m", "def f(): return 'old'\ndef g(): return 'old'")


@pytest.mark.parametrize("version", ["0.33.0", "v0.33.0", "0.33.0rc1", "0.33.0.dev7+gabc", "0.33.0.post1", "0.33+cpu"])
def test_a_build_counts_as_its_base_release(version):
    assert admits("==0.33.0", version)
    assert admits(">=0.33,<0.34", version)
    assert not admits("<0.33", version)


@pytest.mark.parametrize("version", ["0.1.dev9876+gabc", "dev"])
def test_an_unknown_version_is_not_an_old_one(world, m, monkeypatch, version):
    patches = world.registry(version=version)
    patches.replace("up.m:f", by=lambda: "new", versions="<0.35", why="test")
    with pytest.raises(PatchError, match=r"unknown.*GRAFT_VLLM_VERSION"):
        patches.activate()
    monkeypatch.setenv("GRAFT_VLLM_VERSION", "0.34.0")
    patches.activate()
    assert m.f() == "new"


def test_a_patch_without_versions_needs_none(world, m):
    patches = world.registry(version="0.1.dev1")
    patches.replace("up.m:f", by=lambda: "new", why="test")
    patches.activate()
    assert m.f() == "new"


@pytest.mark.parametrize(
    ("versions", "state", "reason"),
    [
        (">=2,<3", "applied", ""),
        ("<2", "skipped", "up 2.0rc1 is outside <2"),
        ({"up": "==2.0", "side-car": "<1.5"}, "applied", ""),
        ({"up": "==2.0", "side-car": ">=1.5"}, "skipped", "side-car 1.4 is outside >=1.5"),
        ({"absent": "<1"}, "skipped", "absent is not installed"),
        ("2.0", "failed", "'2.0' is not a version specifier such as '>=0.33,<0.35'"),
        ({"absent": "old"}, "failed", "'old' is not a version specifier such as '>=0.33,<0.35'"),
    ],
)
def test_versions_are_read_from_what_is_installed(world, m, versions, state, reason):
    world.install("up", "2.0rc1")
    world.install("side_car", "1.4")
    patches = world.registry(upstream="up")
    patches.replace("up.m:f", by=lambda: "new", versions=versions, why="test")
    (record,) = patches.diagnose()
    assert (record.state, record.reason) == (state, reason)
    assert m.f() == ("new" if state == "applied" else "old")


def test_each_version_may_have_its_own_replacement(world, m):
    patches = world.registry(version="0.36.0")
    patches.replace("up.m:f", by=lambda: "before", versions="<0.35", why="test")
    patches.replace("up.m:f", by=lambda: "after", versions=">=0.35", why="test")
    patches.activate()
    assert m.f() == "after"
