"""RMS norms. Each also returns the reciprocal of the root mean square."""

import torch
from torch import Tensor

from graft_kernels.npu.host.limits import FLOATS, require, require_contiguous, require_dtype


def npu_rms_norm(self: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    require_dtype(FLOATS, self=self, gamma=gamma)
    require(2 <= self.ndim <= 8, "an input of 2 to 8 dimensions")
    return _normalise(self, gamma, epsilon)


def npu_add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor, Tensor]:
    require_dtype(FLOATS, x1=x1, x2=x2, gamma=gamma)
    require(x1.shape == x2.shape, "addends of one shape")
    total = x1 + x2
    return *_normalise(total, gamma, epsilon), total


def npu_gemma_rms_norm(self: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    require_dtype(FLOATS, self=self, gamma=gamma)
    require_contiguous(self=self, gamma=gamma)
    require(self.numel(), "an input that is not empty")
    return _normalise(self, gamma.float() + 1, epsilon)


def _normalise(x: Tensor, gamma: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    require(gamma.shape == x.shape[-1:], "a gamma as long as the input's last dimension")
    wide = x.float()
    reciprocal = torch.linalg.vecdot(wide, wide).div_(x.shape[-1]).add_(epsilon).rsqrt_().unsqueeze(-1)
    return (wide * reciprocal).mul_(gamma).to(x.dtype), reciprocal
