"""The gated delta rule, a token at a time."""

from typing import NamedTuple

import torch
from torch import Tensor

from graft_kernels.batch import Steps
from graft_kernels.layer import Cache, Tokens, null_slot_kept

LARGE_STATE = 2**16
"""From this many elements on, gathering and scattering a state costs a CPU more than a few calls from Python."""


class Terms(NamedTuple):
    """What a token brings to each head. All are `[sequence, token, head, ...]`."""

    probes: Tensor
    """k stacked on q."""
    overlap: Tensor
    """Their product."""
    v: Tensor
    decay: Tensor
    beta: Tensor

    def at(self, sequence: int | slice, token: int) -> "Terms":
        return Terms(*(term[sequence, token] for term in self))


def recurrent_rule(tokens: Tokens, cache: Cache, batch: Steps, out: Tensor) -> None:
    heads = cache.heads
    q, k, v, g, beta = (batch.spread(rows).float() for rows in tokens)
    probes, overlap = (
        term.repeat_interleave(heads.group, dim=2) for term in (torch.stack([k, q], 3), (q * k).sum(3, keepdim=True))
    )
    terms = Terms(probes, overlap, v, g.exp()[..., None, None], beta[..., None])
    read = torch.empty_like(v)
    recur = _in_place if out.is_cpu and cache.state[0].numel() >= LARGE_STATE else _all_at_once
    recur(cache.state, batch, terms, read)
    batch.collect(read.mul_(heads.scale), out)


def _all_at_once(states: Tensor, batch: Steps, terms: Terms, read: Tensor) -> None:
    state = states.index_select(0, batch.sources).float()
    with null_slot_kept(states):
        for token in range(batch.span):
            read[:, token] = _advance(state, terms.at(slice(None), token), into=state)
            states[batch.targets[:, token]] = state.to(states.dtype)


def _in_place(states: Tensor, batch: Steps, terms: Terms, read: Tensor) -> None:
    """One state after another, so that each stays in the processor's cache. Only a CPU can read the slots for free."""
    scratch = states.new_empty(states.shape[1:], dtype=torch.float32)
    plan = zip(batch.sources.tolist(), batch.targets.tolist(), batch.live.sum(1).tolist(), strict=True)
    for sequence, (source, targets, length) in enumerate(plan):
        state = states[source]
        for token, target in enumerate(targets[:length]):
            updated = states[target] if target and states.dtype == scratch.dtype else scratch
            read[sequence, token] = _advance(state, terms.at(sequence, token), into=updated)
            state = updated
            if target and updated is scratch:
                states[target] = updated


def _advance(state: Tensor, terms: Terms, into: Tensor) -> Tensor:
    """Write the state after one more token, and return what q reads there."""
    if state.dtype != into.dtype:
        state = into.copy_(state)
    torch.mul(state, terms.decay, out=into)
    # One pass over the state answers both k and q; the update's share of the output is added after.
    recalled, read = (terms.probes @ into.mT).unbind(-2)
    update = (terms.v - recalled) * terms.beta
    into.addcmul_(update[..., None], terms.probes[..., :1, :])
    return read.addcmul(update, terms.overlap)
