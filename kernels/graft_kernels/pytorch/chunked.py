"""The gated delta rule, a chunk of tokens at a time, for many sequences at once."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from graft_kernels.batch import Prompts
from graft_kernels.layer import Cache, Heads, Tokens
from graft_kernels.pytorch.blocks import per_block

CHUNK = 16
# Stronger decay than this leaves nothing in float32, and its denormal numbers are slow on a CPU.
LEAST_DECAY = 1e-17


def chunked_rule(tokens: Tokens, cache: Cache, batch: Prompts, out: Tensor) -> None:
    # Here the host waits.
    lengths, has_state = torch.stack([batch.lengths * batch.live, batch.has_state.to(batch.starts.dtype)]).tolist()
    # Longest first, so that the sequences still running are always a prefix.
    running = sorted((i for i, length in enumerate(lengths) if length), key=lengths.__getitem__, reverse=True)
    together = per_block(cache.state[0])
    for first in range(0, len(running), together):
        sequences = running[first : first + together]
        order = torch.tensor(sequences, device=out.device)
        starts, lasts, slots = batch.starts[order, None], batch.starts[order + 1, None] - 1, batch.targets[order]
        state = cache.state.index_select(0, slots).float()
        if fresh := [place for place, i in enumerate(sequences) if not has_state[i]]:
            state[fresh] = 0
        for count, offsets in _blocks([lengths[i] for i in sequences], out):
            _run(tokens, cache.heads, state[:count], starts[:count] + offsets, lasts[:count], out)
        cache.state.index_copy_(0, slots, state.to(cache.state.dtype))


def _blocks(lengths: list[int], out: Tensor) -> Iterator[tuple[int, Tensor]]:
    """For each block, how many sequences still run, and which of their tokens it takes, as `[chunk, 1, token]`."""
    done, most_tokens = 0, per_block(out[0])
    for count in range(len(lengths), 0, -1):
        while lengths[count - 1] > done:
            longest, shortest = lengths[0] - done, lengths[count - 1] - done
            # Chunks of even size spare the longest sequence most of its padding.
            size = math.ceil(longest / math.ceil(longest / CHUNK))
            chunks = min(math.ceil(shortest / size), max(most_tokens // (count * size), 1))
            yield count, torch.arange(done, done + chunks * size, device=out.device).view(chunks, 1, size)
            done += chunks * size


def _run(tokens: Tokens, heads: Heads, state: Tensor, rows: Tensor, lasts: Tensor, out: Tensor) -> None:
    """Take `state` through `rows`, which are `[chunk, sequence, token]`, and write their outputs."""
    # Past its end a sequence repeats its last token, with no decay and no update.
    live, taken = (rows <= lasts)[:, :, None, None], rows.minimum(lasts).flatten()
    q, k, v, g, beta = (
        part.index_select(0, taken).float().view(*rows.shape, heads.keys, -1, *part.shape[2:]).movedim(2, 4)
        for part in tokens
    )
    read = _advance(state.flatten(0, 1), q, k, v, g.where(live, 0), beta * live, heads.scale)
    read = read.movedim(4, 2).reshape(-1, heads.values, heads.value_dim).to(out.dtype)
    # A repeat writes its original's output. Its own may differ in the last bit, and either write could win.
    originals = torch.arange(len(taken), device=out.device) + taken - rows.flatten()
    out.index_copy_(0, taken, read.index_select(0, originals))


def _advance(state: Tensor, q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, scale: float) -> Tensor:
    """Update `state` in place, and return the outputs.

    The tokens' tensors are `[chunk, sequence, key head, value head in its group, token, ...]`. A token's update depends
    on those before it in its chunk, which makes them one triangular system. No system depends on the state, so all are
    solved before it is carried through the chunks.
    """
    size, probes = g.shape[-1], torch.cat([k, q], dim=-2)
    k = probes[..., :size, :]
    among_keys, with_queries = (probes @ k.mT).chunk(2, dim=-2)
    # Summing each span by itself keeps a weak decay exact after a strong one; a difference of two sums would not.
    between = _decay(g[..., None].expand(*g.shape, size).tril(-1).cumsum(-2)).tril_()
    since_start = _decay(g.cumsum(-1))[..., None]
    coupling = (between * among_keys).mul_(beta[..., None, :])
    inverses = torch.linalg.solve_triangular(coupling, beta.diag_embed(), upper=False, left=False, unitriangular=True)
    decayed_probes = probes * torch.cat([since_start, since_start], dim=-2)
    keys_at_end, attentions = k * between[..., -1, :, None], between * with_queries
    read = v.new_empty(v.shape)

    terms = decayed_probes, v, inverses, since_start[..., -1:, :], keys_at_end, attentions, read
    chunks = zip(*(term.flatten(1, 3) for term in terms), strict=True)
    for asked, values, inverse, decay, keys, attention, outputs in chunks:
        recalled, answered = torch.bmm(asked, state.mT).chunk(2, dim=1)
        updates = torch.bmm(inverse, values - recalled)
        state.mul_(decay).baddbmm_(updates.mT, keys)
        torch.baddbmm(answered, attention, updates, beta=scale, alpha=scale, out=outputs)
    return read


def _decay(logarithm: Tensor) -> Tensor:
    """Overwrites its argument."""
    return functional.threshold(logarithm.clamp_(min=math.log(LEAST_DECAY) - 1).exp_(), LEAST_DECAY, 0.0, inplace=True)
