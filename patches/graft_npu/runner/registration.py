"""Hand the stand-ins to vLLM."""

import functools
from pkgutil import resolve_name

from vllm.triton_utils import triton
from vllm.triton_utils.dispatcher import register_kernels
from vllm.utils.math_utils import next_power_of_2

from graft_npu import v1
from graft_npu.runner import drafting, inputs, kernels, logits, logprobs, outputs  # noqa: F401


@functools.cache
def register() -> None:
    if v1.present():
        import graft_npu.v1.kernels  # noqa: F401
    if not hasattr(triton, "next_power_of_2"):
        # vLLM works out a launch's block sizes with it, though its own placeholder for Triton has none.
        triton.next_power_of_2 = next_power_of_2
    register_kernels(
        {
            name.replace(":", "."): kernels.adapt(resolve_name(name), stand_in)
            for name, stand_in in kernels.STAND_INS.items()
        }
    )
