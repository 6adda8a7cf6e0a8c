"""The gated delta rule, a token at a time, for all sequences at once."""

import torch
from torch import Tensor

from graft_kernels.batch import Steps
from graft_kernels.layer import Cache, Tokens, null_slot_kept


def recurrent_rule(tokens: Tokens, cache: Cache, batch: Steps, out: Tensor) -> None:
    heads = cache.heads
    q, k, v, g, beta = (batch.spread(rows).float() for rows in tokens)
    q, k = q.repeat_interleave(heads.group, dim=2), k.repeat_interleave(heads.group, dim=2)
    probes, overlap, decay = torch.stack([k, q], dim=3), (q * k).sum(3, keepdim=True), g.exp()[..., None]
    state = cache.state.index_select(0, batch.sources).float()
    outputs = []
    with null_slot_kept(cache.state):
        for step in range(batch.span):
            # One pass over the state answers both k and q; the update's share of the output is added after.
            recalled, read = (probes[:, step] @ state.mT * decay[:, step, ..., None]).unbind(2)
            update = (v[:, step] - recalled) * beta[:, step, :, None]
            state.mul_(decay[:, step, ..., None]).addcmul_(update[..., None], k[:, step, :, None])
            cache.state.index_copy_(0, batch.targets[:, step], state.to(cache.state.dtype))
            outputs.append(read.addcmul(update, overlap[:, step]))
    batch.collect(torch.stack(outputs, dim=1) * heads.scale, out)
