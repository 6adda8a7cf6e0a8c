"""The causal convolution, with the normalisation and the gates that follow it."""

import torch
from torch import Tensor
from torch.nn import functional

from graft_kernels.batch import Batch, Prompts, Steps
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
    """Put each sequence's history before it, and slide over the whole batch as if it were one."""
    tokens, sequences, past = len(qkv), len(batch.slots), weights.width - 1
    places = torch.arange(tokens, device=qkv.device) + past * batch.owners(tokens)
    history_rows = batch.starts[:-1, None] + torch.arange(sequences * past, device=qkv.device).view(-1, past)
    window = qkv.new_empty(tokens + sequences * past, qkv.shape[1], dtype=torch.float32)
    window[history_rows] = batch.initial(history[:, :past]).float()
    window[places + past] = qkv.float()
    history[batch.targets, :past] = window[history_rows + batch.lengths[:, None]].to(history.dtype)
    return _slide(window, weights).index_select(0, places)


def _convolve_steps(qkv: Tensor, weights: Weights, history: Tensor, batch: Steps) -> Tensor:
    slots = batch.targets[:, 0]
    columns = batch.resume + torch.arange(weights.width - 1, device=qkv.device)
    window = torch.cat([history[slots[:, None], columns].float(), batch.spread(qkv).float()], dim=1)
    # At least one token is always accepted, so the oldest input is never needed again.
    history[slots, : window.shape[1] - 1] = window[:, 1:].to(history.dtype)
    return batch.collect(_slide(window, weights), window.new_empty(qkv.shape))


def _slide(window: Tensor, weights: Weights) -> Tensor:
    """Convolve `[..., width - 1 + tokens, channels]` into `[..., tokens, channels]`."""
    taps = weights.conv.T.float().contiguous()
    tokens = window.shape[-2] - weights.width + 1
    mixed = window[..., :tokens, :] * taps[0]
    for shift in range(1, weights.width):
        mixed.addcmul_(window[..., shift : shift + tokens, :], taps[shift])
    return mixed if weights.conv_bias is None else mixed.add_(weights.conv_bias)


def _normalised(heads: Tensor) -> Tensor:
    length: Tensor = torch.linalg.vector_norm(heads, dim=-1, keepdim=True)
    return heads * (length.square() + NORM_EPSILON).rsqrt()
