"""The gated delta rule, a token at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from graft_kernels.batch import Steps
from graft_kernels.layer import Cache, Tokens, null_slot_kept

LARGE_STATE = 2**16
"""From this many elements on, gathering and scattering a state costs a CPU more than a few calls from Python."""


class Terms(NamedTuple):
    """What a step's tokens bring, for each sequence."""

    probes: Tensor
    """`[sequence, key head, probe, key_dim]`: each token's k, then its q."""
    answers: Tensor
    """`[sequence, key head, probe, value head in its group, value_dim]`: room for the state times each probe."""
    k: Tensor
    """`[sequence, token, key head, value head in its group, rows, columns]`, as are the rest."""
    v: Tensor
    decay: Tensor
    beta: Tensor
    overlaps: Tensor
    """Each probe times the token's k."""

    def with_probes(self, count: int) -> "Terms":
        return self._replace(
            probes=self.probes[..., :count, :],
            answers=self.answers[..., :count, :, :],
            overlaps=self.overlaps[..., :count, :],
        )


def recurrent_rule(tokens: Tokens, cache: Cache, batch: Steps, out: Tensor) -> None:
    heads, (sequences, span) = cache.heads, batch.slots.shape
    q, k, v, g, beta = (
        batch.spread(rows).float().view(sequences, span, heads.keys, -1, 1, rows.shape[2:].numel()) for rows in tokens
    )
    probes = torch.cat([k, q], dim=3).transpose(1, 2).reshape(sequences, heads.keys, 2 * span, heads.key_dim)
    overlaps = (probes[:, :, ::2] @ probes.mT).transpose(1, 2).view(sequences, span, heads.keys, 1, 2 * span, 1)
    answers = v.new_empty(sequences, heads.keys, 2 * span, heads.group, heads.value_dim)
    states = cache.state.view(-1, heads.keys, heads.group, heads.value_dim, heads.key_dim)
    recur = _in_place if out.is_cpu and states.shape[1:].numel() >= LARGE_STATE else _all_at_once
    recur(states, batch, Terms(probes, answers, k, v, g.exp(), beta, overlaps))
    read = answers[:, :, 1::2].transpose(1, 2).mul(heads.scale)
    batch.collect(read.reshape(-1, heads.values, heads.value_dim), out)


def _all_at_once(states: Tensor, batch: Steps, terms: Terms) -> None:
    state = states.index_select(0, batch.sources).float()
    with null_slot_kept(states):
        for targets, updated in zip(batch.targets.unbind(1), _advance(state, terms, [state] * batch.span), strict=True):
            states.index_copy_(0, targets, updated.to(states.dtype))


def _in_place(states: Tensor, batch: Steps, terms: Terms) -> None:
    """One state after another, so that each stays in the processor's cache. Only a CPU can read the slots for free."""
    scratch = states.new_empty(states.shape[1:], dtype=torch.float32)
    plan = zip(batch.sources.tolist(), batch.targets.tolist(), batch.live.sum(1).tolist(), *terms, strict=True)
    for source, targets, length, *own in plan:
        homes = [states[target] if target and states.dtype == scratch.dtype else scratch for target in targets[:length]]
        updates = _advance(states[source], Terms(*own).with_probes(2 * length), homes)
        for target, updated in zip(targets[:length], updates, strict=True):
            if target and updated is scratch:
                states[target] = updated


def _advance(state: Tensor, terms: Terms, homes: list[Tensor]) -> Iterator[Tensor]:
    """Write the state after each token to its home and yield it. Leave each q's output in `terms.answers`.

    The state is multiplied with the probes only once. From then on, the answers that are still to be used decay and
    are updated as the state is, which costs far less than reading it again.

    The terms may lack the sequence axis, so axes count from the end. `pending` is `[..., probe, value_dim]` for each
    value head, and drops a token's two probes when the next token begins.
    """
    probes, answers, *by_token = terms
    pending = answers.transpose(-3, -2)
    steps = zip(homes, *(term.unbind(-5) for term in by_token), strict=False)
    for token, (home, k, v, decay, beta, overlaps) in enumerate(steps):
        if state.dtype != home.dtype:
            state = home.copy_(state)
        state = torch.mul(state, decay, out=home)
        if token == 0:
            torch.matmul(probes, state.flatten(-3, -2).mT, out=answers.flatten(-2))
        else:
            pending, overlaps = pending[..., 2:, :].mul_(decay), overlaps[..., 2 * token :, :]
        update = (v - pending[..., :1, :]).mul_(beta)
        pending.addcmul_(overlaps, update)
        yield state.addcmul_(update.mT, k)
