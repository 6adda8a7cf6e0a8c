"""A mixture of experts: gating, routing and the grouped product."""

from collections.abc import Sequence

import torch
from torch import Tensor

from graft_kernels.npu.host.limits import FLOATS, require, require_dtype


def npu_moe_gating_top_k_softmax(x: Tensor, finished: None = None, k: int = 1) -> tuple[Tensor, Tensor, Tensor]:
    require_dtype(FLOATS, x=x)
    require(x.ndim == 2 and 0 < k <= min(x.shape[1], 1024), "rows of at least k logits, and k from 1 to 1,024")
    weights, experts = x.float().softmax(-1).topk(k)
    return weights.to(x.dtype), experts.int(), torch.arange(experts.numel(), dtype=torch.int32).view(k, -1).T


def npu_moe_init_routing_v2(
    x: Tensor,
    expert_idx: Tensor,
    *,
    expert_num: int = -1,
    expert_tokens_num_type: int = 0,
    expert_tokens_num_flag: bool = False,
    active_expert_range: Sequence[int] = (),
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    require_dtype(FLOATS, x=x)
    require_dtype((torch.int32,), expert_idx=expert_idx)
    require(x.ndim == expert_idx.ndim == 2 and len(x) == len(expert_idx), "a row of experts for each row of x")
    require(0 < expert_num <= 10240, "1 to 10,240 experts")
    require(expert_tokens_num_flag and expert_tokens_num_type == 1, "that each expert's tokens are counted")
    require(list(active_expert_range) == [0, expert_num], "a range of active experts (here: all)")
    experts = expert_idx.flatten()
    order = experts.argsort(stable=True)
    counts = experts.bincount(minlength=expert_num)
    return x[order // expert_idx.shape[1]], order.argsort().int(), counts, torch.empty(len(order), dtype=torch.float32)


def npu_grouped_matmul(
    x: list[Tensor],
    weight: list[Tensor],
    *,
    group_list: Tensor | None = None,
    split_item: int | None = 0,
    group_type: int | None = None,
    group_list_type: int | None = 0,
) -> list[Tensor]:
    (rows,), (matrices,) = x, weight
    assert group_list is not None
    require_dtype(FLOATS, x=rows, weight=matrices)
    require_dtype((torch.int64,), group_list=group_list)
    require(split_item in (2, 3) and group_type == 0 and group_list_type == 1, "rows grouped by counts, one output")
    require(rows.ndim == 2 and matrices.ndim == 3, "an x of two dimensions and a weight of three")
    require(1 < len(group_list) == len(matrices) <= 1024, "2 to 1,024 groups, each with a matrix")
    require(max(matrices.shape[1:]) < 65536, "matrices below 65,536 a side")
    groups = rows.split(group_list.tolist())  # type: ignore[no-untyped-call]
    return [torch.cat([group @ matrix for group, matrix in zip(groups, matrices, strict=True) if len(group)])]


def npu_moe_token_unpermute(permuted_tokens: Tensor, sorted_indices: Tensor, probs: Tensor | None = None) -> Tensor:
    assert probs is not None
    require_dtype((torch.bfloat16,), permuted_tokens=permuted_tokens, probs=probs)
    # The manual says int64 here, but int32 for the routing operators' output that it feeds in.
    require_dtype((torch.int32, torch.int64), sorted_indices=sorted_indices)
    chosen = permuted_tokens[sorted_indices].view(*probs.shape, -1)
    return (chosen.float() * probs[..., None]).sum(1).to(permuted_tokens.dtype)
