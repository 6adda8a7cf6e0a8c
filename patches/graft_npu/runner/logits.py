"""Sampling parameters, applied to logits in place. `expanded_idx_mapping` is the request of each row."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from graft_npu.runner.kernels import kernel
from graft_npu.runner.ragged import count_up


@kernel("vllm.v1.worker.gpu.sample.gumbel:_temperature_kernel")
def apply_temperature(logits: Tensor, expanded_idx_mapping: Tensor, temperature: Tensor) -> None:
    divisor = temperature[expanded_idx_mapping, None]
    logits /= torch.where(divisor == 0, 1, divisor)


@kernel("vllm.v1.worker.gpu.sample.min_p:_min_p_kernel")
def apply_min_p(logits: Tensor, expanded_idx_mapping: Tensor, min_p: Tensor) -> None:
    logits.masked_fill_(logits < logits.amax(1, keepdim=True) + min_p[expanded_idx_mapping, None].log(), -math.inf)


@kernel("vllm.v1.worker.gpu.sample.penalties:_bincount_kernel")
def count_history(
    expanded_idx_mapping: Tensor,
    all_token_ids: Tensor,
    prompt_len: Tensor,
    prefill_len: Tensor,
    prompt_bin_mask: Tensor,
    output_bin_counts: Tensor,
) -> None:
    request, tokens = expanded_idx_mapping, all_token_ids[expanded_idx_mapping]
    prompt = _first(prompt_len[request], tokens)
    output = _first(prefill_len[request], tokens) & ~prompt
    output_bin_counts[request] = _tally(tokens, output.int(), output_bin_counts.shape[1])
    seen = _tally(tokens, prompt.int(), 32 * prompt_bin_mask.shape[1]) > 0
    prompt_bin_mask[request] = (seen.view(len(request), -1, 32) * _bits(seen)).sum(2, dtype=torch.int32)


@kernel("vllm.v1.worker.gpu.sample.penalties:_penalties_kernel")
def apply_penalties(
    logits: Tensor,
    expanded_idx_mapping: Tensor,
    token_ids: Tensor,
    expanded_local_pos: Tensor,
    repetition_penalty: Tensor,
    frequency_penalty: Tensor,
    presence_penalty: Tensor,
    prompt_bin_mask: Tensor,
    output_bin_counts: Tensor,
) -> None:
    request, rows, vocabulary = expanded_idx_mapping, count_up(len(logits), logits), logits.shape[1]
    drafts_so_far = (rows > (rows - expanded_local_pos)[:, None]) & (rows <= rows[:, None]) & (token_ids >= 0)
    counts = output_bin_counts[request] + _tally(token_ids.expand_as(drafts_so_far), drafts_so_far.int(), vocabulary)
    seen = _unpack(prompt_bin_mask[request], vocabulary) | (counts > 0)
    scale = torch.where(seen, repetition_penalty[request, None], 1)
    logits *= torch.where(logits > 0, 1 / scale, scale)
    logits -= frequency_penalty[request, None] * counts + presence_penalty[request, None] * (counts > 0)


@kernel("vllm.v1.worker.gpu.sample.logit_bias:_bias_kernel")
def apply_bias(
    logits: Tensor,
    expanded_idx_mapping: Tensor,
    num_allowed_token_ids: Tensor,
    allowed_token_ids: Tensor,
    num_logit_bias: Tensor,
    bias_token_ids: Tensor,
    bias: Tensor,
    pos: Tensor,
    min_lens: Tensor,
    num_stop_token_ids: Tensor,
    restore_when_all_masked: Tensor,
    stop_token_ids: Tensor,
    check_all_masked_rows: bool,
) -> None:
    request, vocabulary = expanded_idx_mapping, logits.shape[1]

    def listed(tokens: Tensor, count: Tensor) -> Tensor:
        return _tally(tokens[request], _first(count[request], tokens).int(), vocabulary) > 0

    restricted = num_allowed_token_ids[request, None] > 0
    logits.masked_fill_(restricted & ~listed(allowed_token_ids, num_allowed_token_ids), -math.inf)
    biases = torch.where(_first(num_logit_bias[request], bias), bias[request], 0)
    logits += _tally(bias_token_ids[request], biases, vocabulary)

    too_early = listed(stop_token_ids, num_stop_token_ids) & (pos + 1 < min_lens[request])[:, None]
    if check_all_masked_rows:  # A grammar may leave nothing but to stop.
        cornered = (too_early | (logits == -math.inf)).all(1) & (restore_when_all_masked[request] != 0)
        too_early &= ~cornered[:, None]
    logits.masked_fill_(too_early, -math.inf)


@kernel("vllm.v1.worker.gpu.sample.bad_words:_bad_words_kernel")
def ban_words(
    logits: Tensor,
    expanded_idx_mapping: Tensor,
    bad_word_token_ids: Tensor,
    bad_word_offsets: Tensor,
    num_bad_words: Tensor,
    all_token_ids: Tensor,
    prompt_len: Tensor,
    total_len: Tensor,
    input_ids: Tensor,
    expanded_local_pos: Tensor,
) -> None:
    """Ban a word's last token where the output, drafts included, ends in its others. Words lie end to end."""
    request, rows = expanded_idx_mapping, count_up(len(logits), logits)[:, None]
    letters, ends = bad_word_token_ids[request], bad_word_offsets[request, 1:].long()
    is_word, width = _first(num_bad_words[request], ends), letters.shape[1]
    ends = torch.where(is_word, ends, width)
    place = count_up(width, ends).repeat(len(rows), 1)
    word = torch.searchsorted(ends, place, right=True).clamp(max=ends.shape[1] - 1)

    back, drafts = ends.gather(1, word) - 1 - place, expanded_local_pos[:, None]
    column = total_len[request, None] + drafts - back
    from_output = all_token_ids[request[:, None], column.clamp(0, all_token_ids.shape[1] - 1)]
    written = torch.where(back <= drafts, input_ids[(rows + 1 - back).clamp(0, len(rows) - 1)], from_output)
    differs = (back > 0) & ((written != letters) | (column < prompt_len[request, None]))
    begun = is_word & (_tally(word, differs.int(), ends.shape[1]) == 0)
    logits.masked_fill_(_tally(letters.gather(1, ends - 1), begun.int(), logits.shape[1]) > 0, -math.inf)


@kernel("vllm.v1.worker.gpu.structured_outputs:_apply_grammar_bitmask_kernel")
def apply_grammar(
    logits: Tensor, logits_indices: Tensor, cu_num_logits: Tensor, bitmask: Tensor, mask_stride: int
) -> None:
    sequence = logits_indices // mask_stride
    row = cu_num_logits[sequence] + logits_indices % mask_stride
    banned = ~_unpack(bitmask, logits.shape[1]) & (row < cu_num_logits[sequence + 1])[:, None]
    logits.index_add_(0, row.clamp(max=len(logits) - 1), torch.where(banned, -math.inf, 0).to(logits.dtype))


def _first(counts: Tensor, table: Tensor) -> Tensor:
    """A mask of each row's first columns."""
    return count_up(table.shape[1], table) < counts[:, None]


def _tally(tokens: Tensor, amounts: Tensor, size: int) -> Tensor:
    """Each row's sum of amounts for each token. Where the amount is 0, the token may be anything."""
    return amounts.new_zeros(len(tokens), size).scatter_add_(1, tokens.long().clamp(0, size - 1), amounts)


def _bits(like: Tensor) -> Tensor:
    return 1 << count_up(32, like).int()


def _unpack(words: Tensor, size: int) -> Tensor:
    bits = (words[..., None] & _bits(words)).flatten(1) != 0
    return pad(bits, (0, size - bits.shape[1]))
