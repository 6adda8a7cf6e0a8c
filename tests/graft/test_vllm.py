"""Against the real vLLM."""

import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

OLDER_LINES = sorted(Path(sys.prefix, "lines").glob("*"))
BROKEN = """
    from graft import Registry

    patches = Registry("toy")
    patches.replace("vllm.logger:init_loger", by=print, why="test")
"""


@pytest.mark.parametrize(
    ("group", "ending", "swallowed"),
    [
        ("vllm.platform_plugins", "def load(): patches.activate()", "Platform plugin toy failed"),
        ("vllm.general_plugins", "patches.activate()\n    def load(): ...", "Failed to load plugin toy"),
    ],
    ids=["platform", "general"],
)
def test_a_failure_that_vllm_swallows_still_stops_the_start(world, group, ending, swallowed):
    world.write("plugin", f"{BROKEN}    {ending}")
    world.install("toy", entry_points=f"[{group}]\ntoy = plugin:load")
    result = world.run("from vllm import LLM\nLLM('.')", check=False)
    assert swallowed in result.stdout + result.stderr
    assert result.returncode == 1
    last = result.stderr.rpartition("Traceback")[2]
    assert "PatchError: cannot patch vllm.logger:init_loger" in last
    assert "did you mean 'init_logger'?" in last


@pytest.mark.parametrize(
    "path", [[], *([line] for line in OLDER_LINES)], ids=lambda path: path[0].name if path else "pin"
)
def test_each_gate_is_there_shuts_on_a_failure_and_opens_on_revert(world, path):
    world.write("plugin", BROKEN)
    world.run(
        """
        import contextlib
        import pytest
        import vllm.logger
        from graft import PatchError
        from graft.vllm_gates import GATES
        from graft.targets import Target
        from plugin import patches

        with contextlib.suppress(PatchError):
            patches.activate()
        for gate in GATES:
            with pytest.raises(PatchError, match="init_loger"):
                Target.parse(gate).load()()

        patches.revert()
        vllm.engine.arg_utils.load_general_plugins()
        """,
        path=path,
    )


def test_configs_use_a_new_validator_and_a_new_class(world):
    world.write(
        "mine",
        """
        from vllm.config import LoadConfig as Base
        from vllm.config.utils import config

        @config
        class LoadConfig(Base):
            extra: int = 0
        """,
    )
    world.run(
        """
        import pickle
        import pytest
        from graft import Registry
        from vllm.config import CacheConfig, LoadConfig, VllmConfig

        patches = Registry("toy")
        patches.replace("vllm.config:LoadConfig", by="mine:LoadConfig", why="test")

        @patches.wrap("vllm.config.cache:CacheConfig._validate_cache_dtype", why="test")
        def refuse_fp8(original, cls, cache_dtype):
            if cache_dtype == "fp8":
                raise ValueError("no fp8 here")
            return original(cls, cache_dtype)

        patches.activate()
        for build in (lambda: CacheConfig(cache_dtype="fp8"), lambda: VllmConfig(cache_config={"cache_dtype": "fp8"})):
            with pytest.raises(ValueError, match="no fp8 here"):
                build()

        import mine
        assert VllmConfig(load_config={"extra": 3}).load_config.extra == 3
        assert VllmConfig(load_config=mine.LoadConfig(extra=4)).load_config.extra == 4
        assert type(pickle.loads(pickle.dumps(VllmConfig())).load_config) is mine.LoadConfig

        patches.revert()
        reverted = VllmConfig(cache_config={"cache_dtype": "fp8"})
        assert (reverted.cache_config.cache_dtype, type(reverted.load_config)) == ("fp8", LoadConfig)
        """,
        VLLM_TARGET_DEVICE="cpu",
    )
