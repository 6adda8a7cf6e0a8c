"""The causal convolution, with the normalisation and the gates that follow it."""

import torch
from torch import Tensor
from torch.nn import functional

from graft_kernels.batch import Batch, Prompts, Steps, select
from graft_kernels.layer import NORM_EPSILON, Cache, Tokens, Weights, null_slot_kept


def convolve(qkv: Tensor, a: Tensor, b: Tensor, weights: Weights, cache: Cache, batch: Batch) -> Tokens:
    history = cache.conv.mT
    with null_slot_kept(history):
        if isinstance(batch, Prompts):
            mixed = _convolve_prompts(qkv, weights, history, batch)
        else:
            mixed = _convolve_steps(qkv, weights, history, batch)
    heads = cache.heads
    keys = heads.keys * heads.key_dim
    q, k, v = functional.silu(mixed, inplace=True).tensor_split([keys, 2 * keys], dim=1)
    return Tokens(
        q=_normalised(q.view(-1, heads.keys, heads.key_dim)),
        k=_normalised(k.view(-1, heads.keys, heads.key_dim)),
        v=v.view(-1, heads.values, heads.value_dim),
        g=-weights.A_log.float().exp() * functional.softplus(a.float() + weights.dt_bias.float()),
        beta=b.float().sigmoid() * weights.beta_scale,
    )


def _convolve_prompts(qkv: Tensor, weights: Weights, history: Tensor, batch: Prompts) -> Tensor:
    """Slide over the whole batch as if it were one sequence, then redo the tokens that should have seen a history."""
    tokens, past = len(qkv), weights.width - 1
    mixed = qkv.new_empty(tokens + 1, qkv.shape[1], dtype=torch.float32)  # The last row takes what has no place.
    if tokens > past:
        _slide(qkv, weights, out=mixed[past:-1])

    columns = torch.arange(past, device=qkv.device)
    starts, lengths = batch.starts[:-1, None], batch.lengths[:, None]
    opening = qkv[(starts + columns).clamp(max=tokens - 1)]
    window = torch.cat([batch.initial(history[:, :past]).float(), opening.float()], dim=1)
    mixed[torch.where(columns < lengths, starts + columns, tokens)] = _slide(window, weights)

    # A short sequence leaves some of its old history behind.
    closing = qkv[(starts + lengths - past + columns).clamp(min=0)]
    short = window[torch.arange(len(window), device=qkv.device)[:, None], lengths.clamp(max=past) + columns]
    history[batch.targets, :past] = select(batch.lengths < past, short, closing).to(history.dtype)
    return mixed[:-1]


def _convolve_steps(qkv: Tensor, weights: Weights, history: Tensor, batch: Steps) -> Tensor:
    slots = batch.targets[:, 0]
    columns = batch.resume + torch.arange(weights.width - 1, device=qkv.device)
    window = torch.cat([history[slots[:, None], columns].float(), batch.spread(qkv).float()], dim=1)
    # At least one token is always accepted, so the oldest input is never needed again.
    history[slots, : window.shape[1] - 1] = window[:, 1:].to(history.dtype)
    return batch.collect(_slide(window, weights), window.new_empty(qkv.shape))


def _slide(window: Tensor, weights: Weights, out: Tensor | None = None) -> Tensor:
    """Convolve `[..., width - 1 + tokens, channels]` into `[..., tokens, channels]`."""
    taps = weights.conv.T.float().contiguous()
    tokens = window.shape[-2] - weights.width + 1
    mixed = torch.mul(window[..., :tokens, :], taps[0], out=out)
    for shift in range(1, weights.width):
        mixed.addcmul_(window[..., shift : shift + tokens, :], taps[shift])
    return mixed if weights.conv_bias is None else mixed.add_(weights.conv_bias)


def _normalised(heads: Tensor) -> Tensor:
    length: Tensor = torch.linalg.vector_norm(heads, dim=-1, keepdim=True)
    return heads.mul_((length.square() + NORM_EPSILON).rsqrt())
