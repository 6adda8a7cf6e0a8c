"""After `sync`, the plugin behaves as before, or a break is reported."""

import pytest

from tests.main2main.repos import make_plugin, make_upstream, run
from tests.main2main.rewrites.generated import World
from tests.main2main.rewrites.pairs import MAIN, encoded, output


@pytest.mark.parametrize("with_release", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_sync_keeps_behaviour_or_says_so(tmp_path, seed, with_release):
    world = World(seed)
    first = {path: text for path, text in world.upstream().items() if text}
    upstream = make_upstream(tmp_path, first)
    upstream.git("tag", "v1.0.0")
    plugin = make_plugin(tmp_path, {MAIN: world.plugin()}, upstream)

    def prints(files):
        return output(encoded(files, ""), {MAIN: plugin.read(MAIN).encode()})

    expected = prints(first)
    assert not expected.startswith("failed")
    for _ in range(4):
        subject = world.change()
        files = world.upstream()
        upstream.commit(
            {path: text for path, text in files.items() if text or (upstream.path / path).exists()}, subject
        )

    result = run("sync", plugin, upstream, "--keep-going", *["--release", "v1.0.0"] * with_release)

    assert result.exit_code in (0, 1), result.stderr
    if result.exit_code == 0:
        assert prints(world.upstream()) == expected, plugin.read(MAIN)
    if with_release:
        assert prints(first) == expected, plugin.read(MAIN)
