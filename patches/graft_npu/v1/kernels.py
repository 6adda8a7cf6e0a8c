"""What only the V1 model runner launches."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from graft_npu.runner.kernels import kernel
from graft_npu.runner.ragged import assign, count_up, places


@kernel("vllm.v1.worker.block_table:ComputeSlotMappingKernel.kernel")
def slots(
    num_tokens: int,
    query_start_loc: Tensor,
    positions: Tensor,
    block_table: Tensor,
    slot_mapping: Tensor,
    kv_cache_block_size: int,
    pad_id: int,
) -> None:
    row, size = places(query_start_loc, num_tokens).row, kv_cache_block_size
    slot_mapping[:num_tokens] = block_table[row, positions // size].long() * size + positions % size
    slot_mapping[num_tokens:] = pad_id


@kernel("vllm.v1.sample.rejection_sampler:expand_kernel")
def repeat_for_each_draft(
    output: Tensor, input: Tensor, cu_num_tokens: Tensor, replace_from: int, replace_to: int
) -> None:
    row = places(pad(cu_num_tokens, (1, 0)), len(output)).row
    output.copy_(torch.where(input == replace_from, replace_to, input)[row])


@kernel("vllm.v1.spec_decode.utils:eagle_prepare_next_token_padded_kernel")
def last_sampled(
    sampled_token_ids: Tensor,
    discard_request_mask: Tensor,
    backup_next_token_ids: Tensor,
    next_token_ids: Tensor,
    valid_sampled_tokens_count: Tensor,
    vocab_size: int,
    num_reqs: int,
) -> None:
    """Rejected drafts are -1. A sequence that is still in its prompt goes on with the backup: the prompt's next."""
    valid = (sampled_token_ids != -1) & (sampled_token_ids < vocab_size) & ~discard_request_mask[:num_reqs, None]
    count = valid.sum(1)
    last = sampled_token_ids.gather(1, (count[:, None] - 1).clamp(min=0))[:, 0]
    next_token_ids.copy_(torch.where(count > 0, last, backup_next_token_ids[:num_reqs]))
    valid_sampled_tokens_count.copy_(count)


@kernel("vllm.v1.spec_decode.utils:eagle_prepare_inputs_padded_kernel")
def last_kept(
    cu_num_draft_tokens: Tensor,
    valid_sampled_tokens_count: Tensor,
    query_start_loc_gpu: Tensor,
    token_indices_to_sample: Tensor,
    num_rejected_tokens_gpu: Tensor,
    num_reqs: int,
) -> None:
    drafts = pad(cu_num_draft_tokens[:num_reqs], (1, 0)).diff()
    num_rejected_tokens_gpu.copy_((drafts + 1 - valid_sampled_tokens_count[:num_reqs]) * (drafts > 0))
    token_indices_to_sample.copy_(query_start_loc_gpu[1 : num_reqs + 1] - 1 - num_rejected_tokens_gpu)


@kernel("vllm.v1.spec_decode.utils:copy_and_expand_eagle_inputs_kernel")
def first_pass_of_model(
    target_token_ids: Tensor,
    target_positions: Tensor,
    next_token_ids: Tensor,
    out_input_ids: Tensor,
    out_positions: Tensor,
    out_is_rejected_token_mask: Tensor,
    out_is_masked_token_mask: Tensor,
    out_new_token_indices: Tensor,
    query_start_loc: Tensor,
    query_end_loc: Tensor,
) -> None:
    """Without parallel drafting only a draft model comes here. Each sequence grows by the token that was sampled."""
    sequences = len(out_new_token_indices)
    starts, shift = query_start_loc[: sequences + 1], count_up(sequences + 1, query_start_loc)
    tokens = len(target_token_ids) + sequences
    row, offset, real = places(starts + shift, tokens)
    source, kept = starts[row] + offset, query_end_loc[:sequences] + 1
    rejected = source > kept[row]
    assign(out_input_ids[:tokens], real, target_token_ids[source.clamp(max=len(target_token_ids) - 1)])
    first = target_positions[0] if target_positions.ndim == 2 else target_positions  # A multimodal target has three.
    assign(out_positions[:tokens], real, (first[starts[row]] + offset) * ~rejected)
    out_is_rejected_token_mask[:tokens], out_is_masked_token_mask[:tokens] = rejected, False
    out_new_token_indices.copy_(kept + shift[:-1])
    out_input_ids[out_new_token_indices] = next_token_ids[:sequences].to(out_input_ids.dtype)


@kernel("vllm.v1.spec_decode.utils:eagle_step_slot_mapping_metadata_kernel")
def further_pass(
    positions: Tensor,
    block_table: Tensor,
    seq_lens: Tensor,
    out_clamped_positions: Tensor,
    out_slot_mapping: Tensor,
    block_size: int,
    max_model_len: int,
    pad_id: int,
    batch_size: int,
) -> None:
    """A sequence that would pass the model's length drafts on from position 0, and writes to no slot."""
    fits, batch = positions + 1 < max_model_len, slice(batch_size)
    moved = (positions + 1) * fits
    block = block_table[count_up(batch_size, moved), (moved // block_size).clamp(max=block_table.shape[1] - 1)]
    out_slot_mapping.fill_(pad_id)[batch] = torch.where(fits, block * block_size + moved % block_size, pad_id)
    seq_lens[batch] = (seq_lens[batch] * fits + 1).clamp(max=max_model_len)
    out_clamped_positions[batch] = moved
