"""Choose what runs a call: torch_npu's operator where its limits allow, else Triton, else PyTorch."""

import enum
import functools
import importlib
import importlib.util
import os
from types import ModuleType

import torch
from torch import Tensor

from graft_kernels import ascend, npu, pytorch
from graft_kernels.batch import Batch, Prompts
from graft_kernels.layer import Cache, Weights

TRITON_DIMS = (64, 128)
TRITON_HEADS = 128
TRITON_SPAN = 16


class Path(enum.Enum):
    """An implementation, best first."""

    OPERATOR = "operator"
    """torch_npu's delta rule. It has no convolution to go with it, so that takes the next path that can."""
    TRITON = "triton"
    PYTORCH = "pytorch"


def run(
    qkv: Tensor, a: Tensor, b: Tensor, weights: Weights, cache: Cache, batch: Batch, out: Tensor, path: Path | None
) -> Tensor:
    conv, rule = _choose(qkv, weights, cache, batch, None if path is None else Path(path))
    if qkv.numel() and batch.slots.numel():
        with torch.no_grad():
            tokens = conv.convolve(qkv, a, b, weights, cache, batch)
            (rule.chunked_rule if isinstance(batch, Prompts) else rule.recurrent_rule)(tokens, cache, batch, out)
    return out


def _choose(
    qkv: Tensor, weights: Weights, cache: Cache, batch: Batch, path: Path | None
) -> tuple[ModuleType, ModuleType]:
    """The modules that run the convolution and the rule."""
    device, fits_triton = qkv.device, weights.width == 4 and _fits_triton(cache, batch)
    if path is Path.PYTORCH:
        return pytorch, pytorch
    if path is Path.TRITON:
        if not fits_triton:
            raise ValueError(
                f"the Triton kernels take width 4, {TRITON_SPAN} tokens a step, and slots that each lie together "
                f"and hold at most {TRITON_HEADS} dense states of 64 or 128 square"
            )
        if not (_has_triton(device) or qkv.is_meta or os.environ.get("TRITON_INTERPRET") == "1"):
            raise ValueError(f"the Triton kernels need an NPU with triton-ascend or a Hopper GPU, not {device}")
        return _triton(), _triton()
    portable = _triton() if fits_triton and _has_triton(device) else pytorch
    if npu.available(device) and not _is_310p(device) and ascend.takes(qkv, cache, batch):
        return portable, ascend
    if path is Path.OPERATOR:
        raise ValueError("torch_npu's operators need an NPU or host mode, and bfloat16 tensors within their limits")
    return portable, portable


def _fits_triton(cache: Cache, batch: Batch) -> bool:
    _, value_heads, value_dim, key_dim = cache.state.shape
    (_, channels, columns), (_, channel_stride, column_stride) = cache.conv.shape, cache.conv.stride()
    return (
        key_dim == value_dim in TRITON_DIMS
        and value_heads <= TRITON_HEADS
        and cache.state.stride()[1:] == (value_dim * key_dim, key_dim, 1)
        # The kernels find a slot in 64 bits, and a place within it in 32.
        and channels * channel_stride + columns * column_stride < 2**31
        and (isinstance(batch, Prompts) or batch.span <= TRITON_SPAN)
    )


@functools.cache
def _triton() -> ModuleType:
    return importlib.import_module("graft_kernels.triton")


@functools.cache
def _has_triton(device: torch.device) -> bool:
    if device.type == "cuda":
        # AMD's GPUs pass for CUDA devices, and many report Hopper's major version.
        return torch.version.hip is None and torch.cuda.get_device_capability(device)[0] == 9
    # Upstream's Triton, which vLLM may have brought along, has no such backend.
    return (
        device.type == "npu"
        and not _is_310p(device)
        and importlib.util.find_spec("triton") is not None
        and importlib.util.find_spec("triton.backends.ascend") is not None
    )


@functools.cache
def _is_310p(device: torch.device) -> bool:
    """The 310P has neither the delta rule's operators nor Triton."""
    return device.type == "npu" and "310P" in torch.get_device_module(device).get_device_name(device.index)
