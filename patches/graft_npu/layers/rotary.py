"""Rotary position embeddings, with one row of positions or the three of a multimodal model."""

import functools
from typing import Any

import torch
from torch import Tensor
from vllm.model_executor.layers.rotary_embedding import MRotaryEmbedding, RotaryEmbedding
from vllm.model_executor.layers.rotary_embedding.llama3_rope import Llama3RotaryEmbedding
from vllm.model_executor.layers.rotary_embedding.yarn_scaling_rope import YaRNScalingRotaryEmbedding

from graft_kernels import npu


def forward_oot(self: Any, positions: Tensor, query: Tensor, key: Tensor | None = None) -> Any:
    if positions.ndim == 2 and not isinstance(self, MRotaryEmbedding):
        positions = positions[0]  # The V1 runner gives a text-only Qwen3.5's draft layer three equal rows.
    fits = self.is_neox_style and self.rotary_dim * query.itemsize % 64 == 0
    if key is None or not fits or (positions.ndim == 2 and not self.mrope_interleaved):
        return self.forward_native(positions, query, key)
    angles = self._match_cos_sin_cache_dtype(query)
    if positions.ndim == 2:
        # Only the newest CANN takes Qwen3.5's sections. So each token gets a row of angles that is already mixed.
        angles = angles.gather(0, positions.T[:, _axes(*self.mrope_section, positions.device)].long())
        positions = torch.arange(len(angles), device=positions.device)
    turned_query, turned_key = npu.operators().npu_mrope(
        positions, query.flatten(1), key.flatten(1), angles, self.head_size, mrope_section=[0, 0, 0]
    )
    return turned_query.view(query.shape), turned_key.view(key.shape)


@functools.cache
def _axes(time: int, height: int, width: int, device: torch.device) -> Tensor:
    """The row of positions for each cosine, then each sine. The three take turns, and time has what is left."""
    rows = [i % 3 if i // 3 < (time, height, width)[i % 3] else 0 for i in range(time + height + width)]
    return torch.tensor(rows * 2, device=device)


# These differ only in how they fill their table of angles.
for layer in (RotaryEmbedding, MRotaryEmbedding, Llama3RotaryEmbedding, YaRNScalingRotaryEmbedding):
    layer.register_oot(type(f"Npu{layer.__name__}", (layer,), {"forward_oot": forward_oot}))
