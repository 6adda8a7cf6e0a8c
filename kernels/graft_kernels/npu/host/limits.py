"""How a reference refuses what the real operator refuses."""

from collections.abc import Collection

import torch
from torch import Tensor

HALVES = (torch.float16, torch.bfloat16)
FLOATS = (*HALVES, torch.float32)


class LimitError(RuntimeError):
    """A call is outside the limits that torch_npu documents for the operator."""


def require(condition: object, limit: str) -> None:
    if not condition:
        raise LimitError(f"Ascend requires {limit}")


def require_dtype(allowed: Collection[torch.dtype], **tensors: Tensor) -> None:
    """The tensors must share one of the allowed dtypes."""
    found = {tensor.dtype for tensor in tensors.values()}
    if len(found) > 1 or not found.issubset(allowed):
        given = ", ".join(f"{name} is {tensor.dtype}" for name, tensor in tensors.items())
        raise LimitError(f"Ascend requires one dtype out of {list(allowed)}, but {given}")


def require_contiguous(**tensors: Tensor) -> None:
    for name, tensor in tensors.items():
        if not tensor.is_contiguous():
            raise LimitError(f"Ascend requires a contiguous {name}")
