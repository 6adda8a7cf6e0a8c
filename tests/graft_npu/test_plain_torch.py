"""torch_npu runs a PyTorch operator that it lacks on the CPU, with a wait and a copy each way. We call none."""

import sys

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.graft_kernels.npu import wheel
from tests.graft_npu.engines import GREEDY, MTP, engine, prompt
from tests.graft_npu.lines import ON_NPU

pytestmark = [pytest.mark.slow, pytest.mark.skipif(ON_NPU, reason="torch_npu itself warns there")]

Key = torch.DispatchKey
CHANGES = [
    {"prompt_logprobs": 2, "logprobs": 2},
    {"repetition_penalty": 0.4, "frequency_penalty": 1},
    {"allowed_token_ids": [64, 65], "min_tokens": 3},
    {"temperature": 0.5, "top_p": 0.9, "top_k": 20, "seed": 1},
]


class Operators(TorchDispatchMode):
    """Each operator that needs a kernel of the device's own, and a module that calls it."""

    def __init__(self):
        super().__init__()
        self.callers = {}

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs, module = kwargs or {}, caller()
        if operator.namespace == "vllm":  # A layer, registered as an operator.
            with self:
                return operator._op_dk(Key.CPU, *args, **kwargs)
        if not module.startswith("graft_kernels.npu.host") and needs_a_kernel(operator):
            self.callers[operator.name()] = module
        return operator(*args, **kwargs)


def caller():
    frame, modules = sys._getframe(), []
    while frame := frame.f_back:
        modules.append(frame.f_globals["__name__"])
    in_reference = (module for module in modules if module.startswith("graft_kernels.npu.host"))
    return next(in_reference, None) or next(module for module in modules if module.startswith(("graft_", "vllm")))


def needs_a_kernel(operator):
    """The rest are made of other operators, on any device."""
    has = operator.has_kernel_for_dispatch_key
    return has(Key.CPU) and not has(Key.CompositeImplicitAutograd) and not has(Key.CompositeExplicitAutograd)


def operators_called(path):
    from vllm import SamplingParams

    parameters = [SamplingParams(**GREEDY | {"max_tokens": 6} | changes) for changes in CHANGES]
    with engine(path, dtype="bfloat16", mamba_ssm_cache_dtype="float32", **MTP) as llm, Operators() as operators:
        llm.generate([prompt(125, seed) for seed in range(len(CHANGES))], parameters, use_tqdm=False)
    return operators.callers


def family(name):
    """PyTorch makes `add` and `add_` from `add.out`."""
    return name.removeprefix("aten::").partition(".")[0].rstrip("_")


def test_torch_npu_has_each_operator(runner, tiny):
    callers = runner.call(operators_called, tiny("qwen3.5-moe").path)
    supported = set(map(family, wheel.schemas("supported")))
    assert {name: module for name, module in callers.items() if family(name) not in supported} == {}
    assert {module.partition(".")[0] for module in callers.values()} == {"graft_kernels", "graft_npu", "vllm"}
