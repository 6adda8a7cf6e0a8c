"""Paged attention, and the write to its cache."""

import torch
from torch import Tensor

from graft_kernels.npu import dense_attention
from graft_kernels.npu.host.limits import FLOATS, HALVES, require, require_contiguous, require_dtype


def npu_scatter_pa_kv_cache(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slot_mapping: Tensor,
    *,
    cache_mode: str | None = "PA_NZ",
) -> None:
    require_dtype(FLOATS, key=key, value=value, key_cache=key_cache, value_cache=value_cache)
    require_dtype((torch.int32, torch.int64), slot_mapping=slot_mapping)
    require_contiguous(key=key, value=value, key_cache=key_cache, value_cache=value_cache, slot_mapping=slot_mapping)
    require(cache_mode in (None, "Norm"), 'cache_mode="Norm" for a cache in the plain layout')
    require(key_cache.ndim == 4 and key.shape[1:] == key_cache.shape[2:], "a cache of [blocks, block, heads, size]")
    require(len(key) == len(value) == len(slot_mapping), "one slot for each token")
    require(int(slot_mapping.min()) >= 0, "slots that are not negative")
    key_cache.flatten(0, 1).index_copy_(0, slot_mapping.long(), key)
    value_cache.flatten(0, 1).index_copy_(0, slot_mapping.long(), value)


def npu_fused_infer_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    atten_mask: Tensor | None = None,
    actual_seq_lengths: list[int] | None = None,
    actual_seq_lengths_kv: list[int] | None = None,
    block_table: Tensor | None = None,
    num_heads: int = 1,
    scale: float = 1.0,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    sparse_mode: int = 0,
    block_size: int = 0,
) -> tuple[Tensor, Tensor]:
    assert input_layout == "BSND" and block_table is not None and actual_seq_lengths and actual_seq_lengths_kv
    batch, span, heads, size = query.shape
    longest = max(actual_seq_lengths_kv)
    require_dtype(HALVES, query=query, key=key, value=value)
    require_dtype((torch.int32,), block_table=block_table)
    require_contiguous(query=query, key=key, value=value, block_table=block_table)
    require(block_size in (128, 256, 384, 512), "blocks of 128, 256, 384 or 512 tokens")
    require(key.shape == value.shape and key.shape[1:] == (block_size, num_key_value_heads * size), "matching caches")
    require(key.numel() < 2**31, "a cache of fewer than 2**31 elements")
    require(size % 16 == 0 and size <= 512 and heads * size < 65535, "a head size of 16, 32, ... 512")
    require(heads == num_heads <= min(256, 64 * num_key_value_heads), "at most 256 heads, and 64 to a key head")
    require(len(block_table) == len(actual_seq_lengths) == len(actual_seq_lengths_kv) == batch, "one batch size")
    require(longest <= block_table.shape[1] * block_size, "a block table that covers the longest sequence")
    read = sum(-(-length // block_size) for length in actual_seq_lengths_kv)
    require(read <= len(key), "no fewer blocks in the cache than the sequences have together")
    require(span > 1 or longest <= 262144, "at most 262,144 keys for a single token")

    lengths, queries = torch.tensor(actual_seq_lengths_kv), torch.tensor(actual_seq_lengths)
    if sparse_mode == 3:
        require(atten_mask is not None and atten_mask.shape == (2048, 2048), "a causal mask of 2,048 by 2,048")
        visible = dense_attention.causal(queries, lengths, span, longest)
    else:
        require(sparse_mode == 0, "a sparse mode of 0 or 3 (here)")
        visible = (torch.arange(longest) < lengths[:, None])[:, None, None]
        if atten_mask is not None:
            require_contiguous(atten_mask=atten_mask)
            require(atten_mask.shape[:3] == (batch, 1, span), "a mask of [batch, 1, queries, keys]")
            require(atten_mask.shape[3] >= block_table.shape[1] * block_size, "a mask as wide as the block table")
            visible = visible & ~atten_mask[..., :longest]
    slots = dense_attention.slots(block_table, lengths, block_size, longest)
    return dense_attention.attend(query, key, value, slots, visible, scale), torch.empty(0, dtype=torch.float32)
