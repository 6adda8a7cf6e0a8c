"""Before the model runs: its tokens and positions, from each request's state. `idx_mapping` is a batch's requests."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from graft_npu.runner.kernels import kernel
from graft_npu.runner.ragged import assign, count_up, places


@kernel("vllm.v1.worker.gpu.buffer_utils:_apply_write_kernel")
def staged_writes(
    output: Tensor, write_indices: Tensor, write_starts: Tensor, write_contents: Tensor, write_cu_lens: Tensor
) -> None:
    write, offset, _ = places(pad(write_cu_lens, (1, 0)), len(write_contents))
    output.view(len(output), -1)[write_indices[write], write_starts[write] + offset] = write_contents


@kernel("vllm.v1.worker.gpu.input_batch:_prepare_prefill_inputs_kernel")
def prompt_tokens(
    input_ids: Tensor,
    next_prefill_tokens: Tensor,
    idx_mapping: Tensor,
    query_start_loc: Tensor,
    all_token_ids: Tensor,
    prefill_lens: Tensor,
    num_computed_tokens: Tensor,
) -> None:
    starts, last = query_start_loc[: len(idx_mapping) + 1], all_token_ids.shape[1] - 1
    computed, prompt = num_computed_tokens[idx_mapping], prefill_lens[idx_mapping]
    row, offset, real = places(starts, len(input_ids))
    tokens = all_token_ids[idx_mapping[row], (computed[row] + offset).clamp(max=last)]
    assign(input_ids, real & (computed < prompt)[row], tokens)

    ahead = computed + starts.diff() + count_up(len(next_prefill_tokens), starts)[:, None]
    next_prefill_tokens[:, idx_mapping] = all_token_ids[idx_mapping, ahead.clamp(max=last)] * (ahead < prompt)


@kernel("vllm.v1.worker.gpu.input_batch:_prepare_pos_seq_lens_kernel")
def positions_and_lengths(
    pos: Tensor, seq_lens: Tensor, idx_mapping: Tensor, query_start_loc: Tensor, num_computed_tokens: Tensor
) -> None:
    starts, computed = query_start_loc[: len(idx_mapping) + 1], num_computed_tokens[idx_mapping]
    row, offset, real = places(starts, len(pos))
    assign(pos, real, computed[row] + offset)
    seq_lens.zero_()[: len(idx_mapping)] = computed + starts.diff()


@kernel("vllm.v1.worker.gpu.input_batch:_combine_sampled_and_draft_tokens_kernel")
def generated_tokens(
    input_ids: Tensor,
    idx_mapping: Tensor,
    last_sampled_tokens: Tensor,
    query_start_loc: Tensor,
    seq_lens: Tensor,
    prefill_len: Tensor,
    draft_tokens: Tensor,
    cu_num_logits: Tensor,
    logits_indices: Tensor,
    num_new_sampled_tokens: int = 1,
) -> None:
    """The tokens that get logits end each sequence: the one sampled last, then the drafts."""
    starts = cu_num_logits[: len(idx_mapping) + 1]
    row, offset, _ = places(starts, len(logits_indices))
    from_end = starts[row + 1] - starts[row] - offset
    logits_indices.copy_(query_start_loc[row + 1] - from_end)

    request, column = idx_mapping[row], offset + 1 - num_new_sampled_tokens
    tokens = torch.cat([last_sampled_tokens.view(-1, 1), draft_tokens], dim=1)[request, column]
    past_prompt = seq_lens[row] - torch.where(column == 0, from_end, 1) >= prefill_len[request]
    input_ids[logits_indices] = torch.where(past_prompt, tokens.to(input_ids.dtype), input_ids[logits_indices])


@kernel("vllm.v1.worker.gpu.input_batch:_expand_idx_mapping_kernel")
def request_of_each_logit(
    idx_mapping: Tensor, expanded_idx_mapping: Tensor, expanded_local_pos: Tensor, cu_num_logits: Tensor
) -> None:
    row, offset, _ = places(cu_num_logits[: len(idx_mapping) + 1], len(expanded_idx_mapping))
    expanded_idx_mapping.copy_(idx_mapping[row])
    expanded_local_pos.copy_(offset)


@kernel("vllm.v1.worker.gpu.mm.rope:_prepare_rope_positions_kernel")
def multimodal_positions(
    positions: Tensor,
    prefill_positions: Tensor,
    prefill_delta: Tensor,
    idx_mapping: Tensor,
    query_start_loc: Tensor,
    prefill_lens: Tensor,
    input_positions: Tensor | None = None,
    num_computed_tokens: Tensor | None = None,
) -> None:
    """A line gives either the plain positions or the number of tokens before them."""
    starts = query_start_loc[: len(idx_mapping) + 1]
    if input_positions is None:
        assert num_computed_tokens is not None
        first = num_computed_tokens[idx_mapping]
    else:
        first = input_positions[starts[:-1].clamp(max=len(input_positions) - 1)]
    row, offset, real = places(starts, positions.shape[1])
    request, plain = idx_mapping[row], first[row] + offset
    axes = request * len(positions) + count_up(len(positions), row)[:, None]
    in_prompt = prefill_positions[axes, plain.clamp(max=prefill_positions.shape[1] - 1)]
    assign(positions, real, torch.where(first[row] < prefill_lens[request], in_prompt, plain + prefill_delta[request]))


@kernel("vllm.v1.worker.mamba_utils:preprocess_mamba_align_fused_kernel")
def advance_state_block(
    idx_mapping: Tensor,
    state_idx: Tensor,
    num_computed_tokens: Tensor,
    query_start_loc: Tensor,
    num_accepted_tokens: Tensor,
    src_col: Tensor,
    src_off: Tensor,
    mamba_block_size: int,
) -> None:
    """Under prefix caching, a recurrent state lives in the block of its sequence's last token."""
    before, accepted = state_idx[idx_mapping], num_accepted_tokens[idx_mapping]
    lengths = num_computed_tokens[idx_mapping] + query_start_loc[: len(idx_mapping) + 1].diff()
    after = (lengths - 1) // mamba_block_size
    src_col[idx_mapping], src_off[idx_mapping], state_idx[idx_mapping] = before, (accepted - 1).clamp(min=0), after
    num_accepted_tokens[idx_mapping] = torch.where((before >= 0) & (before != after), 1, accepted)
