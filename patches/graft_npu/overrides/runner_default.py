"""Where vLLM has two model runners, it prefers V2 for everything."""

from typing import Any

from graft_npu import runner_choice
from graft_npu.overrides.registry import patches


@patches.replace(
    "vllm.config.vllm:VllmConfig.use_v2_model_runner",
    why="On Ascend, V2 is the default only for some models and features",
    when=runner_choice.has_both_runners,
    until="no supported vLLM has the V1 runner",
)
def use_v2_model_runner(self: Any) -> bool:
    return runner_choice.uses_v2(self)
