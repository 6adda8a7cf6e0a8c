"""Drawing tokens, and verifying drafts.

A draw depends only on the request's seed and the token's position. To verify, the target draws at every position,
and drafts are kept for as long as they equal its draws. For greedy drafts that is rejection sampling exactly.
"""

import torch
from torch import Tensor

from graft_npu.runner.kernels import instead
from graft_npu.runner.ragged import count_up


def sample(
    logits: Tensor,
    expanded_idx_mapping: Tensor,
    temperature: Tensor,
    seed: Tensor,
    pos: Tensor,
    apply_temperature: bool,
) -> Tensor:
    heat = temperature[expanded_idx_mapping]
    if apply_temperature:
        logits = logits / torch.where(heat == 0, 1, heat)[:, None]
    return torch.where(heat == 0, logits.argmax(1), draw(logits, uniform(seed[expanded_idx_mapping], pos)))


def verify(
    target_logits: Tensor,
    draft_sampled: Tensor,
    cu_num_logits: Tensor,
    pos: Tensor,
    expanded_idx_mapping: Tensor,
    temperature: Tensor,
    seed: Tensor,
    num_speculative_steps: int,
) -> tuple[Tensor, Tensor]:
    """Each sequence's tokens, and how many of them count. A row's input is the draft for the row before."""
    drawn = sample(target_logits, expanded_idx_mapping, temperature, seed, pos, apply_temperature=False)
    rows = cu_num_logits[:-1, None] + count_up(num_speculative_steps + 1, drawn)
    drafted, rows = rows[:, 1:] < cu_num_logits[1:, None], rows.clamp(max=len(drawn) - 1)
    return drawn[rows], leading(drafted & (drawn[rows[:, :-1]] == draft_sampled[rows[:, 1:]])) + 1


def leading(mask: Tensor) -> Tensor:
    """How many values are true before each row's first false."""
    return ((~mask).cumsum(1) == 0).sum(1, dtype=torch.int32)


def draw(logits: Tensor, uniforms: Tensor) -> Tensor:
    """Invert each row's distribution. This takes one random number a row, where Gumbel noise takes one a logit."""
    probabilities = logits.softmax(1, dtype=torch.float32)
    cumulative = probabilities.cumsum(1)
    reached = cumulative >= uniforms[:, None] * cumulative[:, -1:]
    # A parallel sum rounds unevenly, and can step up at an impossible token. The likeliest is the last resort.
    return torch.where(reached & (probabilities > 0), 2.0, probabilities).argmax(1)


def uniform(seeds: Tensor, positions: Tensor) -> Tensor:
    """A number in (0, 1) for each pair, from a 32-bit mixer whose products stay within int64."""

    def mix(x: Tensor) -> Tensor:
        x = x & 0xFFFFFFFF
        for multiplier in (0x21F0AAAD, 0x735A2D97):
            x = (x ^ (x >> 16)) * multiplier & 0xFFFFFFFF
        return x ^ (x >> 15)

    return ((mix(mix(mix(positions.long() + 1) ^ seeds) ^ (seeds >> 32)) >> 9) + 0.5) / 2**23


gumbel_sample, rejection_sample = instead(sample), instead(verify)
