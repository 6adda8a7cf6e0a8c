"""In a decode step, our code neither waits for the device nor does more for more sequences."""

import sys
from collections import Counter

import pytest
import torch
from torch.overrides import TorchFunctionMode

from tests.graft_npu.engines import GREEDY, MTP, engine, prompt

pytestmark = pytest.mark.slow

WAITS = {"item", "tolist", "cpu", "numpy", "nonzero", "unique", "bincount", "masked_select", "repeat_interleave"}
WAITS |= {"__bool__", "__int__", "__float__", "__index__", "synchronize"}
# These read the lengths that vLLM keeps on the host. On a device's tensor, `numpy` would raise.
ON_THE_HOST = {("graft_npu.attention", "numpy"), ("graft_npu.overrides.raw_addresses", "numpy")}


class OurCalls(TorchFunctionMode):
    """The torch functions that we call. Those in an operator's host reference stand for the device's own work."""

    def __init__(self):
        super().__init__()
        self.calls, self.waits = Counter(), set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if caller := ours(sys._getframe(1)):
            name = function.__name__
            self.calls[caller, name] += 1
            index = args[1] if name in ("__getitem__", "__setitem__") else ()
            by_mask = any(
                getattr(part, "dtype", None) == torch.bool for part in (index if type(index) is tuple else [index])
            )
            sized = name == "repeat_interleave" and type(args[-1]) is int
            if by_mask or (name in WAITS and not sized):
                self.waits.add((caller, name))
        return function(*args, **kwargs or {})


def ours(frame):
    modules = [frame.f_globals["__name__"], frame.f_back.f_globals["__name__"]]
    in_reference = any(module.startswith("graft_kernels.npu.host") for module in modules)
    return modules[0].startswith(("graft_npu", "graft_kernels")) and not in_reference and modules[0]


def decode_steps(path, options):
    """What three steps do at each batch size. They pass the end of a block, where recurrent states move."""
    from vllm import SamplingParams

    watched = []
    with engine(path, max_num_batched_tokens=1024, **options) as llm:
        for size in (2, 8):
            parameters = SamplingParams(**GREEDY | {"temperature": 1, "top_p": 0.01, "frequency_penalty": 0.1})
            names = llm.enqueue([prompt(125)] * size, parameters, use_tqdm=False)
            for _ in range(2):
                llm.llm_engine.step()
            with OurCalls() as calls:
                for _ in range(3):
                    llm.llm_engine.step()
            watched.append((calls.calls, calls.waits))
            assert len(llm.wait_for_completion(use_tqdm=False)) == len(names)
    return watched


@pytest.mark.parametrize("options", [{"dtype": "bfloat16", **MTP}, {"dtype": "float32"}], ids=["operators", "fallback"])
def test_no_waits_and_no_loops(runner, tiny, options):
    (few, waits), (many, more_waits) = runner.call(decode_steps, tiny("qwen3.5-moe").path, options)
    assert waits | more_waits <= ON_THE_HOST
    assert few.total() > 300
    assert many == few
