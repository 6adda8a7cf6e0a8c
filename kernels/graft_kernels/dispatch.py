"""Choose what runs a call: torch_npu's operator where its limits allow, else Triton, else PyTorch."""

import enum
import functools
from types import ModuleType

import torch
from torch import Tensor

from graft_kernels import ascend, npu, pytorch
from graft_kernels.batch import Batch, Prompts
from graft_kernels.layer import Cache, Weights


class Path(enum.Enum):
    """An implementation, best first."""

    OPERATOR = "operator"
    """torch_npu's delta rule. It has no convolution to go with it, so that takes the next path that can."""
    TRITON = "triton"
    PYTORCH = "pytorch"


def run(
    qkv: Tensor, a: Tensor, b: Tensor, weights: Weights, cache: Cache, batch: Batch, out: Tensor, path: Path | None
) -> Tensor:
    conv, rule = _choose(qkv, weights, cache, batch, path)
    if qkv.numel() and batch.slots.numel():
        with torch.no_grad():
            tokens = conv.convolve(qkv, a, b, weights, cache, batch)
            (rule.chunked_rule if isinstance(batch, Prompts) else rule.recurrent_rule)(tokens, cache, batch, out)
    return out


def _choose(
    qkv: Tensor, weights: Weights, cache: Cache, batch: Batch, path: Path | None
) -> tuple[ModuleType, ModuleType]:
    """The modules that run the convolution and the rule."""
    if path is Path.PYTORCH:
        return pytorch, pytorch
    portable = pytorch
    if _has_operators(qkv.device) and ascend.takes(qkv, cache, batch):
        return portable, ascend
    if path is Path.OPERATOR:
        raise ValueError("torch_npu's operators do not take these tensors")
    return portable, portable


def _has_operators(device: torch.device) -> bool:
    return npu.available(device) and not _is_310p(device)


@functools.cache
def _is_310p(device: torch.device) -> bool:
    """The 310P has neither the delta rule's operators nor Triton."""
    return device.type == "npu" and "310P" in torch.get_device_module(device).get_device_name(device.index)
