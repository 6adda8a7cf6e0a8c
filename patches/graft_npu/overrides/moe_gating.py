"""vLLM's router picks experts with a CUDA extension."""

from typing import Any

from graft_npu.overrides.registry import patches


@patches.replace(
    "vllm.model_executor.layers.fused_moe.router.fused_topk_router:vllm_topk_softmax",
    why="It calls a CUDA extension, and has no hook for a platform",
)
def topk_softmax(
    topk_weights: Any, topk_indices: Any, token_expert_indices: Any, gating_output: Any, renormalize: bool = False
) -> tuple[Any, Any]:
    from graft_kernels.npu import moe

    return moe.gate(gating_output, topk_indices.shape[1], renormalize)
