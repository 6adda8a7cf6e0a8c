"""Routed experts."""

from typing import Any

from torch import Tensor
from vllm.model_executor.layers.fused_moe.unquantized_fused_moe_method import UnquantizedFusedMoEMethod

from graft_kernels.npu import moe


@UnquantizedFusedMoEMethod.register_oot
class NpuExperts(UnquantizedFusedMoEMethod):
    is_monolithic = False

    def apply(
        self,
        layer: Any,
        x: Tensor,
        topk_weights: Tensor,
        topk_ids: Tensor,
        shared_experts: Any,
        shared_experts_input: Tensor | None,
    ) -> Tensor:
        return moe.mix(x, layer.w13_weight, layer.w2_weight, topk_weights, topk_ids)
