"""RMS norms. The plain ones are providers for vLLM's IR, which also reaches the subclasses of its layer."""

from torch import Tensor
from vllm import ir
from vllm.model_executor.layers.layernorm import GemmaRMSNorm

from graft_kernels import npu


def _takes(x: Tensor, weight: Tensor | None, epsilon: float, variance_size: int | None = None) -> bool:
    return weight is not None and weight.dtype == x.dtype and variance_size is None and x.ndim > 1


def _takes_sum(
    x: Tensor, x_residual: Tensor, weight: Tensor | None, epsilon: float, variance_size: int | None = None
) -> bool:
    return x_residual.dtype == x.dtype and _takes(x, weight, epsilon, variance_size)


@ir.ops.rms_norm.register_impl("ascend", supports_args=_takes)
def rms_norm(x: Tensor, weight: Tensor | None, epsilon: float, variance_size: int | None = None) -> Tensor:
    normed: Tensor = npu.operators().npu_rms_norm(x, weight, epsilon)[0]
    return normed


@ir.ops.fused_add_rms_norm.register_impl("ascend", supports_args=_takes_sum)
def fused_add_rms_norm(
    x: Tensor, x_residual: Tensor, weight: Tensor | None, epsilon: float, variance_size: int | None = None
) -> tuple[Tensor, Tensor]:
    normed, _, total = npu.operators().npu_add_rms_norm(x, x_residual, weight, epsilon)
    return normed, total


@GemmaRMSNorm.register_oot
class NpuGemmaRMSNorm(GemmaRMSNorm):
    """Scales by `1 + weight`, as Qwen3-Next and Qwen3.5 do."""

    def forward_oot(self, x: Tensor, residual: Tensor | None = None) -> Tensor | tuple[Tensor, Tensor]:
        total = (x if residual is None else x + residual).contiguous()
        normed: Tensor = npu.operators().npu_gemma_rms_norm(total, self.weight, self.variance_epsilon)[0]
        return normed if residual is None else (normed, total)
