"""The CPU's matrix product. With its weight laid out once for oneDNN, a few rows run about twice as fast."""

import torch
from torch import Tensor


def pack(weight: Tensor) -> Tensor | None:
    """A copy of the weight for `linear`, if one is worth having."""
    if weight.ndim != 2 or weight.numel() < 2**16 or not torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        return None
    if weight.dtype == torch.float32 or (
        weight.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    ):
        packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 16)
        return packed
    return None


def linear(x: Tensor, packed: Tensor, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, packed, bias, "none", [], "")
    return product
