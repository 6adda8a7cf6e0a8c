"""Rotary position embeddings, on the halves of a head."""

import torch
from torch import Tensor

from graft_kernels.npu.host.limits import FLOATS, require, require_dtype


def npu_rotary_mul(self: Tensor, r1: Tensor, r2: Tensor) -> Tensor:
    require_dtype(FLOATS, self=self, r1=r1, r2=r2)
    require(self.ndim == r1.ndim == r2.ndim == 4, "four dimensions")
    require(self.shape[-1] < 896 and self.shape[-1] % 2 == 0, "an even head size below 896")
    return _rotate(self, r1, r2)


def npu_mrope(
    positions: Tensor,
    query: Tensor,
    key: Tensor,
    cos_sin_cache: Tensor,
    head_size: int,
    *,
    mrope_section: list[int] | None = None,
    cache_mode: str | None = "default",
) -> tuple[Tensor, Tensor]:
    require_dtype(FLOATS, query=query, key=key, cos_sin_cache=cos_sin_cache)
    require_dtype((torch.int32, torch.int64), positions=positions)
    require(query.ndim == key.ndim == cos_sin_cache.ndim == 2, "a query, key and cache of two dimensions")
    width = cos_sin_cache.shape[1]
    require(width * query.itemsize % 64 == 0, "a multiple of 32 rotated features, or of 16 in float32")

    angles = cos_sin_cache[positions].view(*positions.shape, 2, -1)
    if positions.ndim == 2:
        require(mrope_section and len(mrope_section) == len(positions) == 3, "three sections and rows of positions")
        assert mrope_section
        require(sum(mrope_section) == width // 2, "sections that add up to half the rotated features")
        angles = angles.gather(0, _axes(mrope_section, cache_mode).expand_as(angles[:1]))[0]
    cos, sin = torch.cat([angles, angles], dim=-1).chunk(2, dim=1)

    def turn(x: Tensor) -> Tensor:
        heads = x.view(len(x), -1, head_size)
        if width == head_size:
            return _rotate(heads, cos, sin).flatten(1)
        return torch.cat([_rotate(heads[..., :width], cos, sin), heads[..., width:]], dim=-1).flatten(1)

    return turn(query), turn(key)


def _axes(sections: list[int], cache_mode: str | None) -> Tensor:
    """Which row of the positions each frequency takes."""
    lengths = torch.tensor(sections)
    if cache_mode != "interleave":
        return torch.repeat_interleave(lengths)
    frequency = torch.arange(sum(sections))
    return torch.where(frequency // 3 < lengths[frequency % 3], frequency % 3, 0)


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return (x * cos).addcmul_(torch.cat([-second, first], dim=-1), sin)
