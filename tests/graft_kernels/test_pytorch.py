"""What only the PyTorch path does: it cuts its work into blocks, and pads them with copies of other tokens."""

from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from graft_kernels import Cache, Path
from graft_kernels.layer import Heads
from graft_kernels.pytorch import blocks, recurrent
from tests.graft_kernels.calls import Layer
from tests.graft_kernels.recurrence import error, recurrence
from tests.graft_kernels.test_paths import TOLERANCE, check

LAYER = Layer(Heads(2, 12, 6, 20), bias=True, strided=True)
STATE = 6 * 20 * 12


@pytest.fixture(params=[1, STATE + 1], ids=["in place", "all at once"])
def both_kinds_of_step(request, monkeypatch):
    monkeypatch.setattr(recurrent, "LARGE_STATE", request.param)


@pytest.mark.parametrize("block", [1, 3 * STATE, 10 * STATE, blocks.ACCELERATOR_BLOCK])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_prompts_in_blocks_of_any_size(block, dtype, monkeypatch):
    monkeypatch.setattr(blocks, "CPU_BLOCK", block)
    lengths, slots = [17, 200, 0, 1, 16, 9, 70, 2, 15, 70], [9, 8, 7, 6, 5, 0, 4, 3, 2, 1]
    has_state = [i % 3 > 0 for i in range(len(lengths))]
    layer = replace(LAYER, dtype=dtype, state_dtype=dtype)
    check(layer.prefill(lengths, slots=slots, has_state=has_state, spare_rows=2), Path.PYTORCH)


def test_a_block_is_larger_off_the_cpu():
    assert blocks.per_block(torch.empty(100, device="meta")) > blocks.per_block(torch.empty(100))


class Largest(TorchDispatchMode):
    """The most elements in a tensor that an operation made."""

    elements = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if isinstance(result, torch.Tensor) and operation._schema.returns[0].alias_info is None:
            self.elements = max(self.elements, result.numel())
        return result


def test_short_prompts_are_not_padded_to_a_long_one():
    call = LAYER.prefill([3000, *[1] * 100])
    with Largest() as largest:
        call(path=Path.PYTORCH)
    assert largest.elements < 2 * call.qkv.numel()


def test_writes_to_the_same_row_agree_to_the_last_bit(monkeypatch):
    def index_copy_(destination, dimension, index, source):
        written = original(destination, dimension, index, source)
        assert torch.equal(written.index_select(dimension, index), source)
        return written

    original = torch.Tensor.index_copy_
    monkeypatch.setattr(torch.Tensor, "index_copy_", index_copy_)
    for heads in (Heads(1, 5, 3, 7), Heads(1, 32, 2, 1), LAYER.heads):
        replace(LAYER, heads=heads).prefill([70, 41, 30, 18, 5, 2])(path=Path.PYTORCH)


@pytest.mark.usefixtures("both_kinds_of_step")
@pytest.mark.parametrize("decay", [1e-4, 0.1, 30.0])
def test_a_long_step(decay):
    check(replace(LAYER, decay=decay, beta_scale=2.0).speculate([20, 7, 1], 20, accepted=[20, 1, 5]), Path.PYTORCH)


@pytest.mark.usefixtures("both_kinds_of_step")
def test_garbage_in_a_skipped_row_reaches_no_other():
    speculation = LAYER.speculate([1, 2, 3], 3, slots=[[0, 0, 0], [1, 2, 3], [4, 5, 6]])
    for call in (LAYER.decode(3, slots=[0, 1, 2]), speculation):
        expected = recurrence(call)
        call.qkv[0] = call.a[0] = call.b[0] = call.cache.conv[0] = call.cache.state[0] = torch.nan
        assert error(call(path=Path.PYTORCH), expected.out) < TOLERANCE[torch.float32]
        assert error(call.cache.state[1:], expected.state[1:]) < TOLERANCE[torch.float32]
        assert error(call.cache.conv[1:], expected.conv[1:]) == 0


@pytest.mark.usefixtures("both_kinds_of_step")
@pytest.mark.parametrize("dimensions", [(0, 3), (1, 2), (1, 3), (2, 3)], ids=str)
def test_a_state_in_any_order_of_dimensions(dimensions):
    for call in (LAYER.prefill([20, 3]), LAYER.decode(2), LAYER.speculate([3, 2], 3)):
        state = call.cache.state.transpose(*dimensions).contiguous().transpose(*dimensions)
        check(replace(call, cache=Cache(call.cache.conv, state)), Path.PYTORCH)
