"""The V2 runner's block tables. Upstream's kernels reach them by raw address, which PyTorch cannot follow."""

from typing import Any

import torch
from torch import Tensor

from graft_npu.runner.ragged import count_up, places


def gather(
    self: Any,
    idx_mapping: Tensor,
    num_reqs_padded: int,
    out: tuple[Tensor, ...] | None = None,
    out_ptrs: Tensor | None = None,
    num_computed_tokens: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """The batch's rows of each table, with the null block past each row's end."""
    gathered = tuple(table[:num_reqs_padded] for table in out or self.input_block_tables)
    for target, table, lengths in zip(gathered, self.block_tables, self.num_blocks.gpu, strict=True):
        in_use = count_up(target.shape[1], target) < lengths[idx_mapping, None]
        target[: len(idx_mapping)], target[len(idx_mapping) :] = table.gpu[idx_mapping] * in_use, 0
    return gathered


def slots(
    self: Any,
    idx_mapping: Tensor,
    query_start_loc: Tensor,
    positions: Tensor,
    num_tokens_padded: int,
    out: Tensor | None = None,
) -> Tensor:
    """Where each token goes in each group's cache; -1 for padding."""
    mappings: Tensor = (self.slot_mappings if out is None else out).fill_(-1)[:, :num_tokens_padded]
    row, _, real = places(query_start_loc[: len(idx_mapping) + 1], num_tokens_padded)
    request, positions = idx_mapping[row], positions[:num_tokens_padded]
    for group, (table, size) in enumerate(zip(self.block_tables, self.block_sizes, strict=True)):
        if self._slot_mapping_enabled[group]:
            blocks = table.gpu[request, (positions // size).clamp(max=table.gpu.shape[1] - 1)]
            mappings[group] = torch.where(real & (request >= 0), blocks.long() * size + positions % size, -1)
    return mappings
