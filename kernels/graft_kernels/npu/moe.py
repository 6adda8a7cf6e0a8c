"""A mixture of SwiGLU experts."""

import torch
from torch import Tensor

from graft_kernels import npu


def gate(logits: Tensor, count: int, renormalize: bool) -> tuple[Tensor, Tensor]:
    """Each token's `count` likeliest experts: their float32 weights and their int32 indices."""
    weights, experts, _ = npu.operators().npu_moe_gating_top_k_softmax(logits.float(), k=count)
    return (weights / weights.sum(-1, keepdim=True) if renormalize else weights), experts


def mix(x: Tensor, gate_up: Tensor, down: Tensor, weights: Tensor, experts: Tensor) -> Tensor:
    """`x` is `[tokens, hidden]`, `gate_up` is `[experts, 2 * inner, hidden]`, `down` is `[experts, hidden, inner]`."""
    operators = npu.operators()
    routed, places, counts, _ = operators.npu_moe_init_routing_v2(
        x,
        experts.int(),
        expert_num=len(down),
        expert_tokens_num_type=1,
        expert_tokens_num_flag=True,
        active_expert_range=[0, len(down)],
    )
    routed = _project(operators.npu_swiglu(_project(routed, gate_up, counts)), down, counts)
    if x.dtype == torch.bfloat16:
        mixed: Tensor = operators.npu_moe_token_unpermute(routed, places, weights.to(x.dtype))
        return mixed
    return (routed[places].view(*experts.shape, -1) * weights[..., None]).sum(1).to(x.dtype)


def _project(rows: Tensor, matrices: Tensor, counts: Tensor) -> Tensor:
    products: list[Tensor] = npu.operators().npu_grouped_matmul(
        [rows], [matrices.mT], group_list=counts, split_item=2, group_type=0, group_list_type=1
    )
    return products[0]
