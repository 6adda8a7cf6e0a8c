"""The layer as its definition reads: one sequence at a time, one token at a time."""

from dataclasses import dataclass

import torch
from torch.nn import functional

import graft_kernels


@dataclass(frozen=True)
class Result:
    """What a call leaves behind. NaN marks what it is free to fill with anything."""

    out: torch.Tensor
    conv: torch.Tensor
    state: torch.Tensor


def recurrence(call):
    """In float64, on a copy of the cache."""
    return loop(call, *(cached.to(torch.float64, copy=True) for cached in (call.cache.conv, call.cache.state)))


def loop(call, conv, state):
    """Updates `conv` and `state`, and computes in the state's dtype."""
    heads, past, dtype = call.cache.heads, call.weights.width - 1, state.dtype
    out = state.new_zeros(len(call.qkv), heads.values, heads.value_dim)
    indices = {name: index.tolist() for name, index in call.indices.items()}
    starts = indices.get("starts", range(len(call.qkv) + 1))
    for i, slots in enumerate(indices["slots"]):
        slots, rows = slots if isinstance(slots, list) else [slots], range(starts[i], starts[i + 1])
        if slots[0] <= 0 or not rows:
            continue
        resume = indices["accepted"][i] - 1 if "accepted" in indices else 0
        if slots[resume] <= 0:
            conv[slots[0]] = torch.nan
            continue
        inputs, current = list(conv[slots[0], :, resume : resume + past].T), state[slots[resume]]
        if "has_state" in indices and not indices["has_state"][i]:
            inputs, current = [torch.zeros_like(x) for x in inputs], torch.zeros_like(current)
        for step, row in enumerate(rows):
            inputs.append(call.qkv[row].to(dtype))
            current, out[row] = _token(call, row, torch.stack(inputs[-past - 1 :], dim=1), current)
            if call.function is graft_kernels.speculate and slots[step] > 0:
                state[slots[step]] = current
        if call.function is graft_kernels.speculate:
            kept = torch.stack(inputs[1:], dim=1)
            conv[slots[0]] = functional.pad(kept, (0, conv.shape[2] - kept.shape[1]), value=torch.nan)
            state[[slot for slot in slots[len(rows) :] if slot > 0]] = torch.nan
        else:
            conv[slots[0], :, :past], state[slots[0]] = torch.stack(inputs[-past:], dim=1), current
    return Result(out, conv, state)


def _token(call, row, window, state):
    weights, heads, dtype = call.weights, call.cache.heads, state.dtype
    mixed = (window * weights.conv).sum(1) + (0 if weights.conv_bias is None else weights.conv_bias)
    q, k, v = functional.silu(mixed).split([heads.keys * heads.key_dim] * 2 + [heads.values * heads.value_dim])
    q, k = (x.view(heads.keys, 1, -1).repeat_interleave(heads.group, dim=0) for x in (q, k))
    q, k = (x / (x.square().sum(2, keepdim=True) + 1e-6).sqrt() for x in (q, k))
    g = -weights.A_log.to(dtype).exp() * functional.softplus(call.a[row].to(dtype) + weights.dt_bias)
    beta = weights.beta_scale * call.b[row].to(dtype).sigmoid()
    state = state * g.exp()[:, None, None]
    update = beta[:, None] * (v.view(heads.values, -1) - (state * k).sum(2))
    state = state + update[..., None] * k
    return state, (state * q).sum(2) / heads.key_dim**0.5


def error(found, expected):
    """The relative error, over the elements that are defined."""
    defined = ~expected.isnan()
    difference = torch.where(defined, found.double() - expected, 0)
    return (difference.norm() / expected.nan_to_num().norm().clamp(min=1e-30)).item()
