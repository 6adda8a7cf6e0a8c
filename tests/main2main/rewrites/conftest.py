import pytest

pytest.register_assert_rewrite("tests.main2main.rewrites.pairs")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
