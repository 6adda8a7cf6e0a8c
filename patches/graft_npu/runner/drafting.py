"""The inputs of the model that drafts, and of the check on its drafts."""

import torch
from torch import Tensor

from graft_npu.runner.kernels import kernel
from graft_npu.runner.ragged import assign, count_up, places


@kernel("vllm.v1.worker.gpu.spec_decode.rejection_sampler:_gather_draft_sampled_kernel")
def drafts_to_verify(
    draft_sampled: Tensor,
    pos: Tensor,
    input_ids: Tensor,
    positions: Tensor,
    logits_indices: Tensor,
    expanded_idx_mapping: Tensor,
    expanded_local_pos: Tensor,
    prefill_len: Tensor,
) -> None:
    """Drafts scheduled before the prompt has run are placeholders, and become -1."""
    pos.copy_(positions[logits_indices])
    placeholder = (expanded_local_pos > 0) & (pos - expanded_local_pos < prefill_len[expanded_idx_mapping])
    draft_sampled.copy_(torch.where(placeholder, -1, input_ids[logits_indices]))


@kernel("vllm.v1.worker.gpu.spec_decode.target_dependent_ar.speculator:_prepare_prefill_inputs_kernel")
def first_pass_of_head(
    last_token_indices: Tensor,
    draft_current_step: Tensor,
    draft_input_ids: Tensor,
    draft_positions: Tensor,
    draft_query_start_loc: Tensor,
    draft_seq_lens: Tensor,
    target_input_ids: Tensor,
    target_positions: Tensor,
    idx_mapping: Tensor,
    last_sampled: Tensor,
    next_prefill_tokens: Tensor,
    num_sampled: Tensor,
    num_rejected: Tensor,
    query_start_loc: Tensor,
    seq_lens: Tensor,
) -> None:
    """An MTP or EAGLE head pairs each of the target's hidden states with the token that follows it."""
    sequences, tokens = len(idx_mapping), len(target_input_ids)
    starts = query_start_loc[: sequences + 1]
    last = starts[1:] - num_rejected - 1
    following = torch.where(
        num_sampled > 0, last_sampled.view(-1)[idx_mapping], next_prefill_tokens.view(-1)[idx_mapping]
    )
    draft_input_ids[: tokens - 1], draft_positions[:tokens] = target_input_ids[1:], target_positions
    draft_input_ids[last] = following.to(draft_input_ids.dtype)
    draft_current_step.zero_()
    _lay_out(draft_query_start_loc, starts, draft_seq_lens, seq_lens[:sequences])
    last_token_indices.zero_()[:sequences] = last


@kernel("vllm.v1.worker.gpu.spec_decode.standalone_ar.speculator:_prepare_prefill_inputs_kernel")
def first_pass_of_model(
    target_input_ids: Tensor,
    target_positions: Tensor,
    last_sampled: Tensor,
    idx_mapping: Tensor,
    out_input_ids: Tensor,
    out_positions: Tensor,
    last_token_indices: Tensor,
    out_query_start_loc: Tensor,
    out_seq_lens: Tensor,
    query_start_loc: Tensor,
    seq_lens: Tensor,
    num_rejected: Tensor,
    max_model_len: int,
) -> None:
    """A draft model runs the tokens that the target kept, then the one that it sampled."""
    sequences = len(idx_mapping)
    starts = query_start_loc[: sequences + 1]
    longer = starts + count_up(sequences + 1, starts)
    row, offset, real = places(longer, len(out_input_ids))
    last = longer[1:] - num_rejected - 1
    assign(out_input_ids, real, target_input_ids[(starts[row] + offset).clamp(max=len(target_input_ids) - 1)])
    out_input_ids[last] = last_sampled.view(-1)[idx_mapping].to(out_input_ids.dtype)
    assign(out_positions, real, (target_positions[starts[row]] + offset).clamp(max=max_model_len - 1))
    _lay_out(out_query_start_loc, longer, out_seq_lens, (seq_lens[:sequences] + 1).clamp(max=max_model_len))
    last_token_indices.zero_()[:sequences] = last


@kernel("vllm.v1.worker.gpu.spec_decode.target_dependent_ar.speculator:_prepare_decode_inputs_kernel")
def second_pass(
    draft_tokens: Tensor,
    target_seq_lens: Tensor,
    num_rejected: Tensor,
    input_ids: Tensor,
    positions: Tensor,
    sample_src_positions: Tensor,
    query_start_loc: Tensor,
    seq_lens: Tensor,
    max_model_len: int,
    advance_draft_positions: bool,
) -> None:
    sequences = len(draft_tokens)
    _lay_out(query_start_loc, count_up(sequences + 1, seq_lens), seq_lens, target_seq_lens[:sequences] - num_rejected)
    _feed(draft_tokens, input_ids, positions, sample_src_positions, seq_lens, max_model_len, advance_draft_positions)


@kernel("vllm.v1.worker.gpu.spec_decode.target_dependent_ar.speculator:_update_draft_inputs_kernel")
def further_pass(
    output_draft_tokens: Tensor,
    next_input_hidden_states: Tensor,
    input_ids: Tensor,
    positions: Tensor,
    sample_src_positions: Tensor,
    seq_lens: Tensor,
    draft_tokens: Tensor,
    current_draft_step: Tensor,
    hidden_states: Tensor,
    max_model_len: Tensor | int,
    advance_draft_positions: bool,
) -> None:
    sequences = len(draft_tokens)
    output_draft_tokens[:sequences].index_copy_(1, current_draft_step.view(1), draft_tokens[:, None])
    next_input_hidden_states[:sequences] = hidden_states[:sequences]
    _feed(draft_tokens, input_ids, positions, sample_src_positions, seq_lens, max_model_len, advance_draft_positions)


def _lay_out(starts_buffer: Tensor, starts: Tensor, lengths_buffer: Tensor, lengths: Tensor) -> None:
    """Fill the buffers, with empty sequences after the last."""
    starts_buffer[: len(starts)], starts_buffer[len(starts) :] = starts, starts[-1:]
    lengths_buffer[: len(lengths)], lengths_buffer[len(lengths) :] = lengths, 0


def _feed(
    drafts: Tensor,
    input_ids: Tensor,
    positions: Tensor,
    sample_positions: Tensor,
    lengths: Tensor,
    longest: Tensor | int,
    advance: bool,
) -> None:
    """Make each sequence's newest draft its next input."""
    batch = slice(len(drafts))
    input_ids[batch] = drafts
    sample_positions[batch] += 1
    if advance:
        positions[batch] = (positions[batch] + 1).clamp(max=longest - 1)
        lengths[batch] = (lengths[batch] + 1).clamp(max=longest)
