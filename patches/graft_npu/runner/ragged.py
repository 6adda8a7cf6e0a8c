"""Indexing rows of different lengths, where only the device knows the lengths."""

from typing import NamedTuple

import torch
from torch import Tensor


class Places(NamedTuple):
    """For each element of a flat buffer: its row, its place there, and whether it lies before the last row's end."""

    row: Tensor
    offset: Tensor
    real: Tensor


def places(starts: Tensor, size: int) -> Places:
    """Row `i` is `starts[i]:starts[i + 1]`. Elements past the end count as the last row's."""
    index = torch.arange(size, dtype=starts.dtype, device=starts.device)
    row = torch.searchsorted(starts[1:-1].contiguous(), index, right=True)
    return Places(row, index - starts[row], index < starts[-1])


def count_up(size: int, like: Tensor) -> Tensor:
    return torch.arange(size, device=like.device)


def assign(target: Tensor, mask: Tensor, values: Tensor | int) -> None:
    target.copy_(torch.where(mask, values, target))


def put(target: Tensor, index: tuple[Tensor, ...], mask: Tensor, values: Tensor | int) -> None:
    """`target[index] = values` where `mask` holds, for integers. Elsewhere an index may repeat, or be -1.

    Selecting by the mask would make the host wait, so the differences are added, and masked ones are zero.
    """
    target.index_put_(index, torch.where(mask, values - target[index], 0).to(target.dtype), accumulate=True)
