"""The log probabilities that a request asks for."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from graft_npu.runner.kernels import kernel
from graft_npu.runner.ragged import count_up, places


@kernel("vllm.v1.worker.gpu.sample.logprob:_topk_log_softmax_kernel")
def log_probabilities(output: Tensor, logits: Tensor, topk_ids: Tensor) -> None:
    output.copy_(logits.log_softmax(1, dtype=torch.float32).gather(1, topk_ids))


@kernel("vllm.v1.worker.gpu.sample.logprob:_ranks_kernel")
def ranks(output: Tensor, logits: Tensor, token_ids: Tensor) -> None:
    output.copy_((logits >= logits.gather(1, token_ids.long()[:, None])).sum(1))


@kernel("vllm.v1.worker.gpu.sample.logprob:_fill_logprob_token_ids_kernel")
def tokens_to_report(
    out_token_ids: Tensor,
    out_valid_mask: Tensor,
    sampled_token_ids: Tensor,
    topk_indices: Tensor,
    expanded_idx_mapping: Tensor,
    num_per_req_token_ids: Tensor,
    per_req_token_ids: Tensor,
    num_topk: int,
) -> None:
    """The sampled token, then those that the request lists, or else the likeliest."""
    width, listed = out_token_ids.shape[1] - 1, num_per_req_token_ids[expanded_idx_mapping, None]
    tokens = pad(per_req_token_ids[expanded_idx_mapping], (0, width - per_req_token_ids.shape[1]))
    if num_topk:
        tokens = torch.where(listed > 0, tokens, pad(topk_indices, (0, width - num_topk)))
    out_valid_mask.copy_(count_up(width + 1, listed) <= torch.where(listed > 0, listed, num_topk))
    out_token_ids[:, 0], out_token_ids[:, 1:] = sampled_token_ids, tokens * out_valid_mask[:, 1:]


@kernel("vllm.v1.worker.gpu.sample.prompt_logprob:_prompt_logprobs_token_ids_kernel")
def following_prompt_tokens(
    prompt_logprobs_token_ids: Tensor,
    query_start_loc: Tensor,
    idx_mapping: Tensor,
    num_computed_tokens: Tensor,
    all_token_ids: Tensor,
) -> None:
    row, offset, _ = places(query_start_loc[: len(idx_mapping) + 1], len(prompt_logprobs_token_ids))
    following = num_computed_tokens[idx_mapping[row]] + offset + 1
    prompt_logprobs_token_ids.copy_(all_token_ids[idx_mapping[row], following.clamp(max=all_token_ids.shape[1] - 1)])


@kernel("vllm.v1.worker.gpu.spec_decode.rejection_sampler:_flatten_sampled_kernel")
def sampled_for_each_logit(flat_sampled: Tensor, sampled: Tensor, num_sampled: Tensor, cu_num_logits: Tensor) -> None:
    row, offset, _ = places(cu_num_logits, len(flat_sampled))
    flat_sampled.copy_(sampled[row, offset] * (offset < num_sampled[row]))


@kernel("vllm.v1.worker.gpu.metrics.logits:_num_nans_kernel")
def count_nans(logits: Tensor, num_nans: Tensor) -> None:
    num_nans.copy_(logits.isnan().sum(1))
