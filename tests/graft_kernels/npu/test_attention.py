"""Paged attention against attention over each whole sequence, through the operators and through the fallback."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from graft_kernels.npu import attention, host
from graft_kernels.npu.attention import BLOCK_SIZE, Batch, paged_attention

HEADS, KV_HEADS, BLOCKS_EACH, SCALE = 4, 2, 5, 0.2

SEQUENCE = st.tuples(st.sampled_from([0, 1, 1, 2, 3, 4, 9, 16, 140]), st.sampled_from([0, 1, 126, 128, 400]))


@pytest.fixture(scope="module", autouse=True)
def host_mode():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRAFT_DEVICE", "host")
        yield


@pytest.mark.parametrize(
    ("dtype", "size", "fused"), [(torch.bfloat16, 16, True), (torch.bfloat16, 8, False), (torch.float32, 16, False)]
)
@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(SEQUENCE, min_size=1, max_size=5).filter(lambda batch: batch[0][0]), st.sampled_from([0, 4]))
def test_ragged_batches(dtype, size, fused, sequences, unsure):
    torch.manual_seed(0)
    table = (torch.randperm(len(sequences) * BLOCKS_EACH) + 1).view(-1, BLOCKS_EACH).int()
    cache = torch.full((table.numel() + 1, 2, BLOCK_SIZE, KV_HEADS, size), torch.nan, dtype=dtype)
    tokens, slots, expected, bounds = [], [], [], []
    for blocks, (new, old) in zip(table.long(), sequences, strict=True):
        query, key, value = (torch.randn(old + new, heads, size).to(dtype) for heads in (HEADS, KV_HEADS, KV_HEADS))
        bounds.append(old + new + (3 if new <= unsure else 0))  # As if three drafts had been rejected.
        places = torch.arange(bounds[-1])
        block, offset = blocks[places // BLOCK_SIZE], places % BLOCK_SIZE
        cache[block, :, offset] = 9.0
        cache[block[:old], 0, offset[:old]], cache[block[:old], 1, offset[:old]] = key[:old], value[:old]
        slots.append((block * BLOCK_SIZE + offset)[old : old + new])
        tokens.append((query[old:], key[old:], value[old:]))
        key, value = (part.float().repeat_interleave(HEADS // KV_HEADS, 1) for part in (key, value))
        scores = torch.einsum("qhd,khd->hqk", query[old:].float(), key) * SCALE
        scores = scores.masked_fill(torch.ones(new, old + new).triu(old + 1).bool(), -torch.inf)
        expected.append(torch.einsum("hqk,khd->qhd", scores.softmax(-1), value))

    padding = tuple(torch.ones(2, heads, size, dtype=dtype) for heads in (HEADS, KV_HEADS, KV_HEADS))
    query, key, value = map(torch.cat, zip(*tokens, padding, strict=True))
    starts, lengths = np.cumsum([0, *(new for new, _ in sequences)]), torch.tensor(list(map(sum, sequences))).int()
    batch = Batch(starts, lengths, np.array(bounds), table, torch.cat([*slots, torch.tensor([-1, -1])]), unsure)
    out, before = torch.zeros_like(query), host.calls["npu_fused_infer_attention_score"]
    paged_attention(query, key, value, cache, batch, SCALE, out)

    tolerance = 1e-5 if dtype == torch.float32 else 2e-2
    torch.testing.assert_close(out[:-2].float(), torch.cat(expected), atol=tolerance, rtol=tolerance)
    assert (host.calls["npu_fused_infer_attention_score"] > before) == fused


def decode_after_one_prefix(sequences):
    """The operator's calls. Each sequence reads the same 3 blocks, and one of its own."""
    torch.manual_seed(0)
    own = torch.arange(sequences) + 4
    table = torch.cat([torch.tensor([1, 2, 3]).expand(sequences, -1), own[:, None]], dim=1).int()
    cache = torch.randn(sequences + 4, 2, BLOCK_SIZE, KV_HEADS, 16).bfloat16()
    tokens = [torch.randn(sequences, heads, 16).bfloat16() for heads in (HEADS, KV_HEADS, KV_HEADS)]
    lengths = torch.full([sequences], 3 * BLOCK_SIZE + 1).int()
    batch = Batch(np.arange(sequences + 1), lengths, lengths.numpy(), table, own * BLOCK_SIZE)
    out, expected = torch.zeros_like(tokens[0]), torch.zeros(tokens[0].shape)
    before = host.calls["npu_fused_infer_attention_score"]
    paged_attention(*tokens, cache, batch, SCALE, out)
    paged_attention(*(part.float() for part in tokens), cache.float(), batch, SCALE, expected)
    torch.testing.assert_close(out.float(), expected, atol=2e-2, rtol=2e-2)
    return host.calls["npu_fused_infer_attention_score"] - before


def test_sequences_that_together_read_more_blocks_than_the_cache_has():
    assert [decode_after_one_prefix(sequences) for sequences in (3, 7, 17)] == [1, 2, 2]


def test_a_cache_that_the_operator_cannot_address_takes_the_fallback(monkeypatch):
    monkeypatch.setattr(attention, "MOST_CACHE_ELEMENTS", 1000)
    assert decode_after_one_prefix(3) == 0
