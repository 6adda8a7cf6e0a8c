"""Which model runner to use, where vLLM has both."""

from importlib.util import find_spec
from typing import Any

from graft_kernels import npu
from graft_npu import support

DECISION = "graft_npu_v2_model_runner"

V2_ARCHITECTURES = {
    "DeepseekV32ForCausalLM",
    "DeepseekV3ForCausalLM",
    "DeepseekV4ForCausalLM",
    "GlmMoeDsaForCausalLM",
    "MiniMaxM2ForCausalLM",
    "Qwen3ForCausalLM",
    "Qwen3MoeForCausalLM",
    "Qwen3_5MoeForCausalLM",
}
V2_SPECULATION = {"dflash", "dspark", "eagle3", "mtp"}


def settle(config: Any) -> None:
    """Record the choice in the configuration.

    It then reaches every process, and the copies that vLLM makes for a draft model, whose architecture is another.
    """
    if config.model_config is not None:
        config.additional_config = {**config.additional_config, DECISION: uses_v2(config)}
        pipelined_drafts = config.speculative_config and config.parallel_config.pipeline_parallel_size > 1
        name = "speculation with pipeline parallelism on the V1 runner (set VLLM_USE_V2_MODEL_RUNNER=1)"
        support.refuse({name: pipelined_drafts and not uses_v2(config)})


def uses_v2(config: Any) -> bool:
    from vllm import envs

    decided = config.additional_config.get(DECISION, envs.VLLM_USE_V2_MODEL_RUNNER)
    if decided is not None:
        return bool(decided)
    return v2_by_default(config) and not config._get_v2_model_runner_unsupported_features()


def v2_by_default(config: Any) -> bool:
    speculation = config.speculative_config
    return (
        config.model_config is not None
        and config.model_config.architecture in V2_ARCHITECTURES
        and (speculation is None or (speculation.method in V2_SPECULATION and _is_static(speculation)))
        and config.lora_config is None
        and find_spec("triton") is not None
        and "310P" not in npu.runtime().get_device_name(0)
    )


def _is_static(speculation: Any) -> bool:
    return not (speculation.num_speculative_tokens_per_batch_size or speculation.enable_adaptive_verification)
