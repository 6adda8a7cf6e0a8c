"""Clearing attention blocks as they are handed out. In a hybrid model they may have held a recurrent state."""

from collections.abc import Iterable
from typing import Any

import torch
from vllm.utils.torch_utils import async_tensor_h2d
from vllm.v1.kv_cache_interface import AttentionSpec


class BlockZeroer:
    def __init__(
        self,
        device: torch.device,
        attn_groups_iter: Iterable[Any],
        kernel_block_sizes: list[int],
        static_forward_context: dict[str, Any],
        num_blocks: int,
        runner_only_attn_layers: set[str] | None = None,
    ) -> None:
        self.device = device
        self.caches = [
            static_forward_context[name].kv_cache.view(num_blocks, -1)
            for group in attn_groups_iter
            if isinstance(group.kv_cache_spec, AttentionSpec)
            for name in group.layer_names
        ]

    def zero_block_ids(self, block_ids: list[int]) -> None:
        blocks = async_tensor_h2d(block_ids, device=self.device, dtype=torch.int64)
        for cache in self.caches:
            cache.index_fill_(0, blocks, 0)
