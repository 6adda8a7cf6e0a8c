"""The gated delta rule, a chunk of tokens at a time, for all sequences at once."""

import torch
from torch import Tensor

from graft_kernels.batch import Prompts
from graft_kernels.layer import Cache, Tokens

CHUNK = 32
# Stronger decay than this leaves nothing in float32, and its denormal numbers are slow on a CPU.
LEAST_LOG_DECAY = -40.0


def chunked_rule(tokens: Tokens, cache: Cache, batch: Prompts, out: Tensor) -> None:
    # Longest first, so that the sequences still running are always a prefix. Here the host waits, once.
    sizes = (batch.lengths * batch.live).tolist()
    running = sorted((i for i, size in enumerate(sizes) if size), key=lambda i: -sizes[i])
    if not running:
        return
    order = torch.tensor(running, device=out.device)
    starts, ends, slots = batch.starts[:-1][order, None], batch.starts[1:][order, None], batch.targets[order]
    state = cache.state.index_select(0, slots).float().masked_fill_(~batch.has_state[order, None, None, None], 0)
    result = torch.cat([out, out[:1]])
    longest = sizes[running[0]]
    for done in range(0, longest, CHUNK):
        while sizes[running[-1]] <= done:
            running.pop()
        count = len(running)
        rows = starts[:count] + torch.arange(done, min(done + CHUNK, longest), device=out.device)
        live = rows < ends[:count]
        # Past its end a sequence repeats its last token, with no decay and no update.
        q, k, v, g, beta = (part[rows.minimum(ends[:count] - 1)].transpose(1, 2).float() for part in tokens)
        read = _advance(state[:count], q * cache.heads.scale, k, v, g * live[:, None], beta * live[:, None])
        result[torch.where(live, rows, len(out))] = read.transpose(1, 2).to(out.dtype)
    cache.state.index_copy_(0, slots, state.to(cache.state.dtype))
    out.copy_(result[:-1])


def _advance(state: Tensor, q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor) -> Tensor:
    """Take `state` through one chunk in place, and return its outputs. Tensors are `[sequence, head, token, ...]`.

    A token's update depends on those of the tokens before it, which makes them one triangular system.
    """
    group, size = v.shape[1] // k.shape[1], g.shape[2]
    probes = torch.cat([k, q], dim=2)
    overlaps = (probes @ k.mT).repeat_interleave(group, dim=1)
    probes = probes.repeat_interleave(group, dim=1)
    # Summing each span by itself keeps a weak decay exact after a strong one; a difference of two sums would not.
    between = _decay(g[..., None].expand(*g.shape, size).tril(-1).cumsum(2)).tril()
    since_start = _decay(g.cumsum(2))[..., None]
    recalled, read = (probes @ state.mT).chunk(2, dim=2)
    coupling = overlaps[:, :, :size] * between * beta[..., None]
    inverse: Tensor = torch.linalg.solve_triangular(coupling, beta.diag_embed(), upper=False, unitriangular=True)
    updates = inverse @ v.addcmul(recalled, since_start, value=-1)
    keys_at_end = probes[:, :, :size] * between[:, :, -1, :, None]
    state.mul_(since_start[:, :, -1:]).flatten(0, 1).baddbmm_(updates.mT.flatten(0, 1), keys_at_end.flatten(0, 1))
    return (overlaps[:, :, size:] * between @ updates).addcmul_(read, since_start)


def _decay(logarithm: Tensor) -> Tensor:
    return logarithm.clamp(min=LEAST_LOG_DECAY).exp() * (logarithm > LEAST_LOG_DECAY)
