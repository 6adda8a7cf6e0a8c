"""Shapes, dtypes and devices are checked here, once, for every path. Values are not: the host would have to wait."""

import functools

import torch
from torch import Tensor

from graft_kernels.batch import Batch, Prompts
from graft_kernels.layer import Cache, Weights

FLOATS = (torch.float32, torch.bfloat16, torch.float16)
INTEGERS = (torch.int32, torch.int64)

Shape = tuple[int | str, ...]
"""A name stands for any size."""


def output(
    qkv: Tensor, a: Tensor, b: Tensor, weights: Weights, cache: Cache, batch: Batch, out: Tensor | None
) -> Tensor:
    """Check a call's arguments, and return the tensor that it writes."""
    device = qkv.device
    _expect("qkv", qkv, ("tokens", "channels"), FLOATS, device)
    tokens, channels = qkv.shape
    _check_layer(weights, cache, channels, device)
    heads = cache.heads
    _expect("a", a, (tokens, heads.values), FLOATS, device)
    _expect("b", b, (tokens, heads.values), FLOATS, device)
    span = _check_batch(batch, device)
    if cache.conv.shape[2] < weights.width - 2 + span:
        raise ValueError(
            f"cache.conv has {cache.conv.shape[2]} columns; a convolution of width {weights.width} "
            f"that keeps {span} token(s) a step needs {weights.width - 2 + span}"
        )
    if out is None:
        return qkv.new_zeros(tokens, heads.values, heads.value_dim)
    _expect("out", out, (tokens, heads.values, heads.value_dim), (qkv.dtype,), device)
    if not out.is_contiguous():
        raise ValueError(f"out must be contiguous, but has strides {out.stride()}")
    return out


def one_slot_a_token(qkv: Tensor, slots: Tensor) -> None:
    _expect("slots", slots, (qkv.shape[0] if qkv.ndim == 2 else "tokens",), INTEGERS, slots.device)


def _check_layer(weights: Weights, cache: Cache, channels: int, device: torch.device) -> None:
    _expect("cache.state", cache.state, ("slots", "value_heads", "value_dim", "key_dim"), FLOATS, device)
    _expect("cache.conv", cache.conv, (cache.state.shape[0], channels, "columns"), FLOATS, device)
    if not cache.state.numel():
        raise ValueError(f"cache.state is empty: its shape is {list(cache.state.shape)}")
    heads = cache.heads
    if heads.keys < 1 or heads.channels != channels or heads.values % heads.keys:
        raise ValueError(
            f"qkv's {channels} channels are not {heads.values} value heads of {heads.value_dim}, as in cache.state, "
            f"after q and k in a number of heads of {heads.key_dim} that divides {heads.values}"
        )
    _expect("weights.conv", weights.conv, (channels, "width"), FLOATS, device)
    if weights.width < 2:
        raise ValueError(f"weights.conv must be at least 2 wide, not {weights.width}")
    _expect("weights.A_log", weights.A_log, (heads.values,), FLOATS, device)
    _expect("weights.dt_bias", weights.dt_bias, (heads.values,), FLOATS, device)
    if weights.conv_bias is not None:
        _expect("weights.conv_bias", weights.conv_bias, (channels,), FLOATS, device)


def _check_batch(batch: Batch, device: torch.device) -> int:
    """Return how many tokens of a sequence a later step can resume from."""
    shape = ("sequences",) if isinstance(batch, Prompts) else ("sequences", "tokens")
    _expect("slots", batch.slots, shape, INTEGERS, device)
    sequences = batch.slots.shape[0]
    if batch.starts is not None:
        _expect("starts", batch.starts, (sequences + 1,), INTEGERS, device)
    if isinstance(batch, Prompts):
        _expect("has_state", batch.has_state, (sequences,), (torch.bool,), device)
        return 1
    if batch.accepted is not None:
        _expect("accepted", batch.accepted, (sequences,), INTEGERS, device)
    if not batch.span:
        raise ValueError("slots must have at least one column")
    return batch.span


def _expect(name: str, tensor: Tensor, shape: Shape, dtypes: tuple[torch.dtype, ...], device: torch.device) -> None:
    found = tensor.shape
    if not _fits(found, shape):
        raise ValueError(f"{name} must have shape [{', '.join(map(str, shape))}], not {list(found)}")
    if tensor.dtype not in dtypes:
        raise ValueError(f"{name} must be {' or '.join(map(str, dtypes))}, not {tensor.dtype}")
    if tensor.device != device:
        raise ValueError(f"{name} is on {tensor.device}, but qkv is on {device}")


@functools.lru_cache(maxsize=1024)
def _fits(found: torch.Size, shape: Shape) -> bool:
    """Every layer of a model asks the same."""
    return len(found) == len(shape) and all(
        size == wanted or isinstance(wanted, str) for size, wanted in zip(found, shape, strict=True)
    )
