"""After sampling: bring each request's state up to date. A request that has since left the batch is mapped to -1."""

import torch
from torch import Tensor

from graft_npu.runner.kernels import kernel
from graft_npu.runner.ragged import count_up, put


@kernel("vllm.v1.worker.gpu.input_batch:_get_num_sampled_and_rejected_kernel")
def count_sampled(
    num_sampled: Tensor,
    num_rejected: Tensor,
    seq_lens: Tensor,
    cu_num_logits: Tensor,
    idx_mapping: Tensor,
    prefill_len: Tensor,
    is_single_token: bool = False,
) -> None:
    prompt_done = seq_lens[: len(idx_mapping)] >= prefill_len[idx_mapping]
    num_sampled.copy_(prompt_done if is_single_token else num_sampled * prompt_done)
    num_rejected.copy_((cu_num_logits[: len(idx_mapping) + 1].diff() - num_sampled) * prompt_done)


@kernel("vllm.v1.worker.gpu.input_batch:_post_update_kernel")
def append_sampled(
    idx_mapping: Tensor,
    num_computed_tokens: Tensor,
    last_sampled_tokens: Tensor,
    output_bin_counts: Tensor | None,
    sampled_tokens: Tensor,
    num_sampled: Tensor,
    num_rejected: Tensor,
    query_start_loc: Tensor | None,
    all_token_ids: Tensor,
    total_len: Tensor,
    draft_tokens: Tensor | None,
    draft_tokens_out: Tensor | None,
) -> None:
    live, requests = idx_mapping >= 0, idx_mapping[:, None]
    count, total = num_sampled * live, total_len[idx_mapping]
    steps = count_up(sampled_tokens.shape[1], count)
    kept, columns, width = steps < count[:, None], total[:, None] + steps, all_token_ids.shape[1]
    put(all_token_ids, (requests, columns.clamp(max=width - 1)), kept & (columns < width), sampled_tokens)
    put(total_len, (idx_mapping,), live, total + count)
    last = sampled_tokens.gather(1, (count[:, None].long() - 1).clamp(min=0))
    put(last_sampled_tokens.view(-1), (requests,), count[:, None] > 0, last)

    ran = 0 if query_start_loc is None else query_start_loc[: len(idx_mapping) + 1].diff()
    num_computed_tokens.index_put_((idx_mapping,), ((ran - num_rejected) * live).int(), accumulate=True)
    if output_bin_counts is not None:
        output_bin_counts.index_put_((requests, sampled_tokens * kept), kept.int(), accumulate=True)
    if draft_tokens is not None and draft_tokens_out is not None:
        put(draft_tokens_out, (idx_mapping,), live[:, None], draft_tokens[: len(idx_mapping)])


@kernel("vllm.v1.worker.gpu.input_batch:_post_update_num_computed_tokens_kernel")
def count_computed(idx_mapping: Tensor, num_computed_tokens: Tensor, query_start_loc: Tensor) -> None:
    num_computed_tokens[idx_mapping] += query_start_loc[: len(idx_mapping) + 1].diff()


@kernel("vllm.v1.worker.gpu.model_states.mamba_hybrid:_scatter_num_accepted_kernel")
@kernel("vllm.v1.worker.gpu.model_states.mamba_hybrid:_fill_num_accepted_kernel")
def count_accepted(idx_mapping: Tensor, num_sampled: Tensor | int, num_accepted: Tensor) -> None:
    accepted = num_sampled.clamp(min=1) if torch.is_tensor(num_sampled) else num_sampled
    put(num_accepted, (idx_mapping,), idx_mapping >= 0, accepted)
