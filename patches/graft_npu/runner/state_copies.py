"""Moving recurrent states between blocks, for prefix caching. Upstream's kernels reach them by raw address.

A state lives in the block of its sequence's last token. Before a step it moves if that block changes; after a step
that passed the end of a block, the state at that end is saved. `kept` counts the drafts that the state includes.

Only the device knows who moves, and it is rare. So the host says how many at most, and the device picks them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from vllm.model_executor.layers.mamba.mamba_utils import is_conv_state_dim_first
from vllm.v1.worker.mamba_utils import MambaSpecDecodeGPUContext

from graft_npu.runner.ragged import count_up, put


class Group(NamedTuple):
    block_table: Tensor
    layers: list[Any]


class StateCopies(MambaSpecDecodeGPUContext):
    def _populate_metadata(
        self, kv_cache_config: Any, forward_context: Any, copy_funcs: Any, block_tables: list[Tensor], aligned: Any
    ) -> None:
        groups = [kv_cache_config.kv_cache_groups[group] for group in self.mamba_group_ids]
        self.groups = [
            # The V1 runner gives a view of the first batch's rows.
            Group(table if table._base is None else table._base, [forward_context[name] for name in group.layer_names])
            for table, group in zip(block_tables, groups, strict=True)
        ]
        self.expected: list[int] = []
        self.is_initialized = True

    def expect(self, shortest: NDArray[np.int32], longest: NDArray[np.int32], in_flight: int) -> None:
        """The next step keeps each sequence's length within these bounds."""
        self.expected = [*self.expected, self._crossing(shortest, longest)][-in_flight:]

    def run_fused_precopy(
        self,
        num_reqs: int,
        state_idx_gpu: Tensor,
        src_col_gpu: Tensor,
        token_bias_gpu: Tensor,
        idx_mapping: Tensor,
    ) -> None:
        if most := self.expected[-1]:
            source, target, kept = src_col_gpu[idx_mapping], state_idx_gpu[idx_mapping], token_bias_gpu[idx_mapping]
            self._copy(most, idx_mapping, (source >= 0) & (source != target), source, target, kept)

    def run_fused_postprocess_align(
        self,
        num_reqs: int,
        num_accepted_tokens_gpu: Tensor,
        state_idx_gpu: Tensor,
        new_num_computed_tokens_gpu: Tensor,
        idx_mapping: Tensor,
    ) -> None:
        # Under pipeline parallelism, later steps have begun by now.
        if most := max(self.expected, default=0):
            self._save(most, idx_mapping, num_accepted_tokens_gpu, state_idx_gpu, new_num_computed_tokens_gpu)

    def _crossing(self, shortest: NDArray[np.int32], longest: NDArray[np.int32]) -> int:
        """How many of these ranges of lengths hold the end of a block."""
        return int(((shortest.clip(min=1) - 1) // self.block_size != longest // self.block_size).sum())

    def _save(self, most: int, requests: Tensor, accepted: Tensor, columns: Tensor, computed: Tensor) -> None:
        source, blocks = columns[requests], computed[requests] // self.block_size
        kept = blocks * self.block_size - (computed[requests] - accepted[requests] + 1)
        passed, in_place = (requests >= 0) & (kept >= 0) & (blocks > 0), source == blocks - 1
        self._copy(most, requests, passed & ~(in_place & (kept == 0)), source, blocks - 1, kept)
        put(accepted, (requests,), passed & in_place, 1)

    def _copy(self, most: int, requests: Tensor, moves: Tensor, source: Tensor, target: Tensor, kept: Tensor) -> None:
        """`source` and `target` are columns of the block table. Who is picked but stays copies the null block."""
        picked = moves.float().topk(min(most, len(moves))).indices
        requests, moves = requests[picked], moves[picked]
        source, target, kept = (values[picked] * moves for values in (source, target, kept))
        for table, layers in self.groups:
            inputs_from, state_from, to = (
                table[requests, column] * moves for column in (source, source + kept, target)
            )
            for layer in layers:
                conv, state = layer.kv_cache
                conv = conv.mT if is_conv_state_dim_first() else conv
                columns = (kept[:, None] + count_up(conv.shape[1], kept)).clamp(max=conv.shape[1] - 1)
                conv[to], state[to] = conv[inputs_from[:, None], columns], state[state_from]
