"""Verifying drafts for the V1 model runner, as `runner.sampling` does for V2."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from vllm.v1.sample.rejection_sampler import generate_uniform_probs

from graft_npu.runner.kernels import instead
from graft_npu.runner.ragged import count_up, places
from graft_npu.runner.sampling import draw, leading


def verify(
    draft_token_ids: Tensor,
    num_draft_tokens: list[int],
    max_spec_len: int,
    cu_num_draft_tokens: Tensor,
    target_logits: Tensor,
    bonus_token_ids: Tensor,
    sampling_metadata: Any,
) -> Tensor:
    """Each sequence's tokens, padded with -1. One whose drafts are all kept ends in its bonus token."""
    if not len(draft_token_ids):
        return pad(bonus_token_ids.int(), (0, max_spec_len), value=-1)
    starts, drawn = pad(cu_num_draft_tokens, (1, 0)), target_logits.argmax(1)
    if not sampling_metadata.all_greedy:
        uniforms = generate_uniform_probs(len(drawn), num_draft_tokens, sampling_metadata.generators, drawn.device)
        greedy = sampling_metadata.temperature[places(starts, len(drawn)).row] == 0
        drawn = torch.where(greedy, drawn, draw(target_logits, uniforms.float()))

    steps = count_up(max_spec_len + 1, drawn)
    rows = starts[:-1, None] + steps
    drafted, rows = rows < starts[1:, None], rows.clamp(max=len(drawn) - 1)
    kept = leading(drafted & (drawn[rows] == draft_token_ids[rows]))
    return torch.where(steps <= kept[:, None], torch.where(drafted, drawn[rows], bonus_token_ids), -1).int()


rejection_sample = instead(verify)
