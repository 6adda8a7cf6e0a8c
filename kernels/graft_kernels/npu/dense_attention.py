"""Attention over a paged cache in plain PyTorch: gather each sequence's keys, padded to the longest."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


def causal(queries: Tensor, lengths: Tensor, span: int, width: int) -> Tensor:
    """`[sequences, 1, span, width]`: the keys that each query sees, where the queries are a sequence's last tokens."""
    last = (lengths - queries)[:, None] + torch.arange(span, device=lengths.device)
    last = torch.minimum(last, lengths[:, None] - 1).clamp(min=0)
    return (torch.arange(width, device=lengths.device) <= last[:, :, None])[:, None]


def slots(block_table: Tensor, lengths: Tensor, block_size: int, width: int) -> Tensor:
    """`[sequences, width]`: where each key is. Padding repeats the last: no mask hides a NaN in unwritten memory."""
    places = torch.minimum(torch.arange(width, device=lengths.device), (lengths[:, None] - 1).clamp(min=0))
    return block_table.gather(1, places // block_size) * block_size + places % block_size


def attend(query: Tensor, keys: Tensor, values: Tensor, slots: Tensor, visible: Tensor, scale: float) -> Tensor:
    """`query` and the result are `[sequences, span, heads, size]`; the caches are `[blocks, block_size, ...]`."""
    sequences, span, heads, size = query.shape
    keys, values = (
        cache.flatten(0, 1).index_select(0, slots.flatten()).view(*slots.shape, -1, size).transpose(1, 2)
        for cache in (keys, values)
    )
    if span == 1:
        # The heads that share a key head pass for its queries, so its keys are read once.
        grouped = query.view(sequences, -1, heads // keys.shape[1], size)
        return scaled_dot_product_attention(grouped, keys, values, visible, scale=scale).reshape(query.shape)
    out = scaled_dot_product_attention(query.transpose(1, 2), keys, values, visible, scale=scale, enable_gqa=True)
    return out.transpose(1, 2)
