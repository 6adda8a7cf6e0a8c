"""The CPU's matrix product, in the two cases where PyTorch's own can be beaten."""

import functools

import torch
from torch import Tensor
from torch.nn.functional import linear

from graft_kernels.npu.host.limits import HALVES

_WORTHWHILE = 2**16
"""Elements of a weight."""
_BLOCK = 2**18
"""Elements that stay in the cache between being widened and being used. `per_block` is often slower here."""


def pack(weight: Tensor) -> Tensor | None:
    """A copy of the weight for `packed_product`, if one is worth having. A few rows then run up to twice as fast."""
    is_large = weight.ndim == 2 and weight.numel() >= _WORTHWHILE
    if not is_large or weight.dtype == torch.float16 or not _is_native(weight.dtype):
        return None
    packed: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 16)
    return packed


def packed_product(x: Tensor, packed: Tensor, bias: Tensor | None) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise.default(x, packed, bias, "none", [], "")
    return product


def gains_by_widening(x: Tensor, weight: Tensor) -> bool:
    """On a CPU without 16-bit arithmetic, PyTorch converts the weight again for each row."""
    is_large = weight.numel() >= _WORTHWHILE and x.shape[:-1].numel() >= 4
    return is_large and x.dtype == weight.dtype and x.dtype in HALVES and not _is_native(x.dtype)


def widened_product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """In float32, a block of the weight at a time, so that no copy of it is kept."""
    wide = x.float()
    product = torch.cat([linear(wide, block.float()) for block in weight.chunk(weight.numel() // _BLOCK + 1)], -1)
    return (product if bias is None else product.add_(bias)).to(x.dtype)


@functools.cache
def _is_native(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():  # type: ignore[no-untyped-call]
        return False
    supported = {
        torch.float32: True,
        torch.bfloat16: torch.ops.mkldnn._is_mkldnn_bf16_supported(),
        torch.float16: torch.ops.mkldnn._is_mkldnn_fp16_supported(),
    }
    return bool(supported.get(dtype))
