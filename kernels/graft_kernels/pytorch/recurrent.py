"""The gated delta rule, a token at a time, for all sequences at once."""

import torch
from torch import Tensor

from graft_kernels.batch import Steps
from graft_kernels.layer import Cache, Tokens, null_slot_kept

CPU_WORKING_SET = 2**20
"""How many elements of state a CPU takes at once. More would leave its cache, and be paged in afresh on each call."""


def recurrent_rule(tokens: Tokens, cache: Cache, batch: Steps, out: Tensor) -> None:
    heads = cache.heads
    q, k, v, g, beta = (batch.spread(rows).float() for rows in tokens)
    q, k = q.repeat_interleave(heads.group, dim=2), k.repeat_interleave(heads.group, dim=2)
    parts = (torch.stack([k, q], dim=3), (q * k).sum(3, keepdim=True), v, g.exp()[..., None], beta[..., None])
    per_head = len(batch.slots) * heads.value_dim * heads.key_dim
    together = max(CPU_WORKING_SET // per_head, 1) if out.is_cpu else heads.values
    read = torch.empty_like(v)
    with null_slot_kept(cache.state):
        for first in range(0, heads.values, together):
            some = slice(first, first + together)
            _recur(cache.state[:, some], batch, *(part[:, :, some] for part in (read, *parts)))
    batch.collect(read * heads.scale, out)


def _recur(
    states: Tensor, batch: Steps, out: Tensor, probes: Tensor, overlap: Tensor, v: Tensor, decay: Tensor, beta: Tensor
) -> None:
    """`probes` stacks k on q, and `overlap` is their product. All but `states` are `[sequence, token, head, ...]`."""
    state = states.index_select(0, batch.sources).float()
    for step in range(batch.span):
        # One pass over the state answers both k and q; the update's share of the output is added after.
        recalled, read = (probes[:, step] @ state.mul_(decay[:, step, ..., None]).mT).unbind(2)
        update = (v[:, step] - recalled) * beta[:, step]
        state.addcmul_(update[..., None], probes[:, step, :, :1])
        states.index_copy_(0, batch.targets[:, step], state.to(states.dtype))
        out[:, step] = read.addcmul(update, overlap[:, step])
