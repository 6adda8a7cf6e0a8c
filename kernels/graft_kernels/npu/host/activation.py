"""SwiGLU."""

from torch import Tensor
from torch.nn.functional import silu

from graft_kernels.npu.host.limits import FLOATS, require, require_dtype


def npu_swiglu(self: Tensor, dim: int = -1) -> Tensor:
    require_dtype(FLOATS, self=self)
    require(self.shape[dim] % 2 == 0, "an even length to split")
    gate, up = self.chunk(2, dim)
    return silu(gate).mul_(up)
