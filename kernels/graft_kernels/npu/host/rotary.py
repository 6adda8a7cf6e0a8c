"""Rotary position embeddings, on the halves of a head."""

import torch
from torch import Tensor

from graft_kernels.npu.host.limits import FLOATS, require, require_dtype


def npu_rotary_mul(self: Tensor, r1: Tensor, r2: Tensor) -> Tensor:
    require_dtype(FLOATS, self=self, r1=r1, r2=r2)
    require(self.ndim == r1.ndim == r2.ndim == 4, "four dimensions")
    require(max(self.shape[:2]) < 1000, "fewer than 1,000 sequences and heads")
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
) -> tuple[Tensor, Tensor]:
    require_dtype(FLOATS, query=query, key=key, cos_sin_cache=cos_sin_cache)
    require_dtype((torch.int32, torch.int64), positions=positions)
    require(query.ndim == key.ndim == cos_sin_cache.ndim == 2, "a query, key and cache of two dimensions")
    # torch_npu's manual allows any sections, but CANN has a short list of them, which differs between its releases.
    require(positions.ndim == 1 and mrope_section == [0, 0, 0], "one row of positions and no sections (here)")
    width = cos_sin_cache.shape[1]
    require(width * query.itemsize % 64 == 0, "a multiple of 32 rotated features, or of 16 in float32")

    angles = cos_sin_cache[positions].view(len(positions), 2, -1)
    cos, sin = torch.cat([angles, angles], dim=-1).chunk(2, dim=1)

    def turn(x: Tensor) -> Tensor:
        heads = x.view(len(x), -1, head_size)
        if width == head_size:
            return _rotate(heads, cos, sin).flatten(1)
        return torch.cat([_rotate(heads[..., :width], cos, sin), heads[..., width:]], dim=-1).flatten(1)

    return turn(query), turn(key)


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return (x * cos).addcmul_(torch.cat([-second, first], dim=-1), sin)
