"""SwiGLU."""

from typing import Any

from torch import Tensor
from vllm.model_executor.layers.activation import SiluAndMul

from graft_kernels import npu


@SiluAndMul.register_oot
class NpuSiluAndMul(SiluAndMul):
    def forward_oot(self, x: Tensor) -> Any:
        return npu.operators().npu_swiglu(x)
