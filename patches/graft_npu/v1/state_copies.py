"""Moving recurrent states between blocks for the V1 runner, whose requests are in batch order."""

from typing import Any

import torch
from torch import Tensor
from vllm.utils.torch_utils import async_tensor_h2d

from graft_npu.runner.kernels import instead
from graft_npu.runner.ragged import count_up
from graft_npu.runner.state_copies import StateCopies


class StateCopiesForBothRunners(StateCopies):
    """The V1 runner comes here only with speculation."""

    def run_fused_precopy(
        self,
        num_reqs: int,
        state_idx_gpu: Tensor,
        src_col_gpu: Tensor,
        token_bias_gpu: Tensor,
        idx_mapping: Tensor | None,
    ) -> None:
        if idx_mapping is None:
            idx_mapping = count_up(num_reqs, src_col_gpu)
            self.expected = [int((self.precopy_src_col_buf.np[:num_reqs] >= 0).sum())]
        super().run_fused_precopy(num_reqs, state_idx_gpu, src_col_gpu, token_bias_gpu, idx_mapping)

    def run_fused_postprocess(
        self,
        num_reqs: int,
        num_accepted_tokens_gpu: Tensor,
        mamba_state_idx_gpu: Tensor,
        num_scheduled_tokens_gpu: Tensor,
        num_computed_tokens_gpu: Tensor,
        num_draft_tokens_gpu: Tensor,
    ) -> None:
        batch = slice(num_reqs)
        accepted = self.num_accepted_tokens_out[batch].copy_(num_accepted_tokens_gpu[batch])
        longest = self.num_computed_tokens_buf.np[batch] + self.num_scheduled_tokens_buf.np[batch]
        if most := self._crossing(longest - self.num_draft_tokens_buf.np[batch], longest):
            certain = (num_computed_tokens_gpu + num_scheduled_tokens_gpu - num_draft_tokens_gpu)[batch]
            self._save(most, count_up(num_reqs, accepted), accepted, mamba_state_idx_gpu, certain + accepted - 1)


# Without speculation the host knows who moves. It plans request by request, and then copies all at once.
_planned: dict[tuple[Any, ...], list[tuple[int, int]]] = {}


def plan(
    kv_cache_config: Any,
    mamba_group_ids: list[int],
    src_block_idx: int,
    dest_block_idx: int,
    req_state: Any,
    forward_context: dict[str, Any],
) -> None:
    for group in mamba_group_ids:
        layers = tuple(forward_context[name] for name in kv_cache_config.kv_cache_groups[group].layer_names)
        blocks = req_state.block_ids[group]
        _planned.setdefault(layers, []).append((blocks[src_block_idx], blocks[dest_block_idx]))


def copy_planned(copy_bufs: Any) -> None:
    while _planned:
        layers, moves = _planned.popitem()
        source, target = async_tensor_h2d(moves, device=copy_bufs.sizes.gpu.device, dtype=torch.int64).T
        for layer in layers:
            for states in layer.kv_cache:
                states[target] = states[source]


collect_mamba_copy_meta = instead(plan)
