"""Rotary position embeddings, with one row of positions or the three of a multimodal model."""

from typing import Any

from torch import Tensor
from vllm.model_executor.layers.rotary_embedding import MRotaryEmbedding, RotaryEmbedding
from vllm.model_executor.layers.rotary_embedding.llama3_rope import Llama3RotaryEmbedding
from vllm.model_executor.layers.rotary_embedding.yarn_scaling_rope import YaRNScalingRotaryEmbedding

from graft_kernels import npu


def forward_oot(self: Any, positions: Tensor, query: Tensor, key: Tensor | None = None) -> Any:
    if positions.ndim == 2 and not isinstance(self, MRotaryEmbedding):
        positions = positions[0]  # The V1 runner gives a text-only Qwen3.5's draft layer three equal rows.
    if key is None or not self.is_neox_style or self.rotary_dim * query.itemsize % 64:
        return self.forward_native(positions, query, key)
    multimodal = positions.ndim == 2
    turned_query, turned_key = npu.operators().npu_mrope(
        positions,
        query.flatten(1),
        key.flatten(1),
        self._match_cos_sin_cache_dtype(query),
        self.head_size,
        mrope_section=self.mrope_section if multimodal else [0, 0, 0],
        cache_mode="interleave" if multimodal and self.mrope_interleaved else "default",
    )
    return turned_query.view(query.shape), turned_key.view(key.shape)


# These differ only in how they fill their table of angles.
for layer in (RotaryEmbedding, MRotaryEmbedding, Llama3RotaryEmbedding, YaRNScalingRotaryEmbedding):
    layer.register_oot(type(f"Npu{layer.__name__}", (layer,), {"forward_oot": forward_oot}))
