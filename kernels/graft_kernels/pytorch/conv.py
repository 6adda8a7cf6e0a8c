"""The causal convolution, with the normalisation and the gates that follow it."""

import torch
from torch import Tensor
from torch.nn import functional

from graft_kernels.batch import Batch, Prompts, Steps, select
from graft_kernels.layer import NORM_EPSILON, Cache, Tokens, Weights, null_slot_kept
from graft_kernels.pytorch.blocks import per_block

Taps = tuple[Tensor, ...]
"""The weights of the oldest input to the newest, each `[channels]`."""


def convolve(qkv: Tensor, a: Tensor, b: Tensor, weights: Weights, cache: Cache, batch: Batch) -> Tokens:
    history, taps = cache.conv.mT, weights.conv.T.contiguous().float().unbind()
    with null_slot_kept(history):
        if isinstance(batch, Prompts):
            mixed = _convolve_prompts(qkv, taps, history, batch)
        else:
            mixed = _convolve_steps(qkv, taps, history, batch)
    if weights.conv_bias is not None:
        mixed.add_(weights.conv_bias)
    heads = cache.heads
    qk, v = functional.silu(mixed, inplace=True).tensor_split([2 * heads.keys * heads.key_dim], dim=1)
    q, k = _normalised(qk.view(-1, 2, heads.keys, heads.key_dim)).unbind(1)
    return Tokens(
        q=q,
        k=k,
        v=v.view(-1, heads.values, heads.value_dim),
        g=-weights.A_log.float().exp() * functional.softplus(a.float() + weights.dt_bias.float()),
        beta=b.float().sigmoid() * weights.beta_scale,
    )


def _convolve_prompts(qkv: Tensor, taps: Taps, history: Tensor, batch: Prompts) -> Tensor:
    """Slide over the whole batch as if it were one sequence, then redo the tokens that should have seen a history."""
    tokens, past = len(qkv), len(taps) - 1
    mixed = qkv.new_empty(tokens + 1, qkv.shape[1], dtype=torch.float32)  # The last row takes what has no place.
    block = per_block(qkv[0])
    for start in range(past, tokens, block):
        stop = min(start + block, tokens)
        _slide(qkv[start - past : stop].float(), taps, out=mixed[start:stop])

    columns = torch.arange(past, device=qkv.device)
    starts, lengths = batch.starts[:-1, None], batch.lengths[:, None]
    opening = qkv[(starts + columns).clamp(max=tokens - 1)]
    window = torch.cat([batch.initial(history[:, :past]).float(), opening.float()], dim=1)
    mixed[torch.where(columns < lengths, starts + columns, tokens)] = _slide(window, taps)

    # A short sequence leaves some of its old history behind.
    closing = qkv[(starts + lengths - past + columns).clamp(min=0)]
    short = window[torch.arange(len(window), device=qkv.device)[:, None], lengths.clamp(max=past) + columns]
    history[batch.targets, :past] = select(batch.lengths < past, short, closing).to(history.dtype)
    return mixed[:-1]


def _convolve_steps(qkv: Tensor, taps: Taps, history: Tensor, batch: Steps) -> Tensor:
    slots, past = batch.targets[:, 0], len(taps) - 1
    if batch.accepted is None:
        before = history[:, :past].index_select(0, slots)
    else:
        before = history[slots[:, None], batch.resume + torch.arange(past, device=qkv.device)]
    window = torch.cat([before.float(), batch.spread(qkv).float().view(*batch.slots.shape, -1)], dim=1)
    # At least one token is always accepted, so the oldest input is never needed again.
    history[slots, : window.shape[1] - 1] = window[:, 1:].to(history.dtype)
    mixed = _slide(window, taps).flatten(0, 1)
    return mixed if batch.starts is None else batch.collect(mixed, mixed.new_empty(qkv.shape))


def _slide(window: Tensor, taps: Taps, out: Tensor | None = None) -> Tensor:
    """Convolve `[..., width - 1 + tokens, channels]` into `[..., tokens, channels]`."""
    shifted = window.unfold(-2, len(taps), 1).unbind(-1)
    mixed = torch.mul(shifted[0], taps[0], out=out)
    for inputs, tap in zip(shifted[1:], taps[1:], strict=True):
        mixed.addcmul_(inputs, tap)
    return mixed


def _normalised(heads: Tensor) -> Tensor:
    length: Tensor = torch.linalg.vector_norm(heads, dim=-1, keepdim=True)
    return heads.mul_(length.square_().add_(NORM_EPSILON).rsqrt_())
