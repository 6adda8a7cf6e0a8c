"""What does not run here. It is refused at start, by name, rather than failing in a kernel at the first request."""

from collections.abc import Mapping
from typing import Any

ARCHITECTURES = {
    "LlamaForCausalLM",
    "Qwen3ForCausalLM",
    "Qwen3MoeForCausalLM",
    "Qwen3NextForCausalLM",
    "Qwen3_5ForCausalLM",
    "Qwen3_5ForConditionalGeneration",
    "Qwen3_5MoeForCausalLM",
    "Qwen3_5MoeForConditionalGeneration",
}
DRAFT_ARCHITECTURES = {"Eagle3LlamaForCausalLM", "Qwen3NextMTP", "Qwen3_5MTP", "Qwen3_5MoeMTP"}
SPECULATION = {"draft_model", "eagle3", "mtp"}


def refuse(features: Mapping[str, object], error: type[Exception] = ValueError) -> None:
    """Raise if any of the named features is in use."""
    if used := [name for name, in_use in features.items() if in_use]:
        raise error(f"graft_npu does not support {'; '.join(used)}")


def check(config: Any) -> None:
    if config.model_config is not None:
        refuse(_model(config.model_config) | _engine(config) | _speculation(config.speculative_config))


def check_request(params: Any) -> None:
    refuse_request({"thinking_token_budget": getattr(params, "thinking_token_budget", None) is not None})


def refuse_request(features: Mapping[str, object]) -> None:
    """The server passes on only this kind of error. Any other is its own fault, with no reason given."""
    from vllm.exceptions import VLLMValidationError

    refuse(features, VLLMValidationError)


def _model(model: Any) -> dict[str, object]:
    known = not (ARCHITECTURES | DRAFT_ARCHITECTURES).isdisjoint([model.architecture, *model.architectures])
    return {
        f"the architecture {model.architecture} (only {', '.join(sorted(ARCHITECTURES))})": not known,
        f"{model.quantization} quantization": model.quantization,
        "pooling models": model.runner_type == "pooling",
        "sleep mode": model.enable_sleep_mode,
        "prompt embeddings": model.enable_prompt_embeds,
        "return_sampling_mask": model.return_sampling_mask,
        "trace replay": model.enable_trace_replay,
        "use_fp64_gumbel": model.use_fp64_gumbel,
    }


def _engine(config: Any) -> dict[str, object]:
    from vllm import envs

    cache, parallel, compilation = config.cache_config, config.parallel_config, config.compilation_config
    offload, dtype = config.offload_config, str(config.model_config.dtype).removeprefix("torch.")
    return {
        "LoRA": config.lora_config,
        "torch.compile (compilation_config.mode)": compilation.mode,
        "graph capture (compilation_config.cudagraph_mode)": compilation.cudagraph_mode,
        f"the attention backend {config.attention_config.backend}": config.attention_config.backend,
        f"a KV cache in {cache.cache_dtype}": cache.cache_dtype not in ("auto", dtype),
        f"block_size={cache.block_size} (only multiples of 128)": cache.user_specified_block_size
        and cache.block_size % 128,
        "an extensible KV cache": getattr(cache, "enable_extensible_kv_cache", False),
        "ReplaySSM": cache.use_replayssm,
        "KV transfer or offloading": config.kv_transfer_config or cache.kv_offloading_size,
        "weight offloading": offload.uva.cpu_offload_gb or offload.prefetch.offload_group_size,
        "data parallelism": parallel.data_parallel_size > 1,
        "expert parallelism": parallel.enable_expert_parallel,
        "context parallelism": parallel.prefill_context_parallel_size * parallel.decode_context_parallel_size > 1,
        "micro-batching": parallel.use_ubatching,
        "batch-sharded sampling": parallel.enable_batch_sharded_sampling,
        "watermarking": config.watermark_config,
        "VLLM_BATCH_INVARIANT": envs.VLLM_BATCH_INVARIANT,
        "VLLM_DISTRIBUTED_USE_SPLIT_GROUP, which needs NCCL": envs.VLLM_DISTRIBUTED_USE_SPLIT_GROUP,
    }


def _speculation(speculation: Any) -> dict[str, object]:
    if speculation is None:
        return {}
    method, rejection = speculation.method, speculation.rejection_sample_method
    return {
        f"{method} speculation (only {', '.join(sorted(SPECULATION))})": method not in SPECULATION,
        f"{rejection} rejection sampling": rejection != "standard",
        "probabilistic drafts": speculation.draft_sample_method != "greedy",
        "parallel drafting": speculation.parallel_drafting,
        "adaptive verification": speculation.enable_adaptive_verification,
    }
