import os
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from graft_kernels import Cache, Path, Weights, dispatch, npu
from graft_kernels.layer import Heads
from graft_kernels.npu import host
from graft_kernels.npu.host.limits import LimitError
from tests.graft_kernels.calls import Layer
from tests.graft_kernels.recurrence import error, recurrence

BF16 = Layer(Heads(1, 128, 2, 128), torch.bfloat16, torch.bfloat16)
CHUNK, RECURRENT = "npu_chunk_gated_delta_rule", "npu_recurrent_gated_delta_rule"


@pytest.fixture(autouse=True)
def host_mode(monkeypatch):
    monkeypatch.setenv("GRAFT_DEVICE", "host")


@pytest.mark.parametrize(
    ("call", "operators"),
    [
        (BF16.prefill([9, 2]), [CHUNK]),
        (BF16.decode(2), [RECURRENT]),
        (replace(BF16, strided=True).speculate([8], 8), [RECURRENT]),
        (replace(BF16, heads=Heads(1, 16, 2, 8)).decode(2), [RECURRENT]),
        (replace(BF16, heads=Heads(1, 16, 2, 8)).prefill([9]), []),
        (replace(BF16, heads=Heads(1, 128, 65, 128)).prefill([2]), []),
        (BF16.speculate([9], 9), []),
        (replace(BF16, state_dtype=torch.float32).prefill([9]), []),
        (replace(BF16, state_dtype=torch.float32).decode(2), []),
        (replace(BF16, dtype=torch.float16).decode(2), []),
    ],
)
def test_the_operators_run_where_their_limits_allow(call, operators):
    expected, before = recurrence(call), host.calls.copy()
    assert error(call(), expected.out) < 0.01
    assert list(host.calls - before) == operators
    # The update reaches the cache, and in the cache's own precision.
    assert error(call.cache.state, expected.state) < (1e-6 if call.cache.state.dtype == torch.float32 else 0.01)


@pytest.mark.parametrize("width", [2, 3, 6])
def test_pytorch_takes_any_width_and_head_size(width):
    layer = Layer(Heads(2, 12, 6, 20), width=width)
    for call in (layer.prefill([1, 40, 3]), layer.decode(2), layer.speculate([3, 1, 2], 3)):
        expected = recurrence(call)
        assert error(call(), expected.out) < 2e-5
        assert error(call.cache.conv, expected.conv) == 0


@pytest.mark.parametrize("forced", [Path.OPERATOR, Path.TRITON])
def test_a_forced_path_refuses_what_it_cannot_run(forced):
    with pytest.raises(ValueError, match=f"(?i){forced.value}"):
        Layer(Heads(1, 8, 1, 8)).decode(1)(path=forced)


def test_triton_is_refused_where_it_cannot_run(monkeypatch):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    with pytest.raises(ValueError, match="need an NPU with triton-ascend or a Hopper GPU, not cpu"):
        BF16.decode(1)(path=Path.TRITON)


@pytest.mark.parametrize(("hip", "is_hopper"), [(None, True), ("7.0", False)])
def test_an_amd_gpu_is_not_taken_for_a_hopper(hip, is_hopper, monkeypatch):
    monkeypatch.setattr(torch.version, "hip", hip)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (9, 0))
    assert dispatch._has_triton.__wrapped__(torch.device("cuda")) is is_hopper


def test_a_path_may_be_named_but_not_misspelt():
    before = host.calls.copy()
    BF16.decode(1)(path="pytorch")
    assert host.calls == before
    with pytest.raises(ValueError, match="'torch' is not a valid Path"):
        BF16.decode(1)(path="torch")


def test_triton_is_not_given_offsets_that_overflow_or_more_heads_than_were_lowered():
    call = BF16.decode(1)
    conv = call.cache.conv
    columns_first = conv.new_empty_strided(conv.shape, (conv.shape[1], 1, 2**30)).copy_(conv)
    call = replace(call, cache=Cache(columns_first, call.cache.state))
    for refused in (call, Layer(Heads(1, 64, 129, 64)).decode(1)):
        with pytest.raises(ValueError, match="the Triton kernels take"):
            refused(path=Path.TRITON)
    expected = recurrence(call)
    assert error(call(), expected.out) < 0.01


def test_host_mode_never_imports_triton():
    script = (
        "import sys; from tests.graft_kernels.calls import *; layer = Layer(Heads(1, 128, 2, 128));"
        "layer.prefill([3])(); layer.decode(2)(); layer.speculate([2], 2)(); assert 'triton' not in sys.modules"
    )
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, check=True
    )


class Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.count += 1
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("forced", [Path.OPERATOR, Path.PYTORCH])
@pytest.mark.parametrize("strided", [False, True])
def test_a_step_reads_no_value_on_the_host_and_does_not_loop_over_sequences(forced, strided, monkeypatch):
    monkeypatch.setattr(npu, "available", lambda device: True)
    monkeypatch.setattr(host.operators, RECURRENT, lambda q, k, v, state, **rest: v)

    def operations(call):
        # A meta tensor has no values, so reading one raises.
        def meta(*tensors):
            return [torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta") for x in tensors]

        weights = Weights(*meta(call.weights.conv, call.weights.A_log, call.weights.dt_bias))
        inputs = (*meta(call.qkv, call.a, call.b), weights, Cache(*meta(call.cache.conv, call.cache.state)))
        indices = dict(zip(call.indices, meta(*call.indices.values()), strict=True))
        with Operations() as seen:
            call.function(*inputs, **indices, path=forced)
        return seen.count

    layer = replace(BF16, strided=strided)
    assert operations(layer.decode(2)) == operations(layer.decode(9))
    assert operations(layer.speculate([3] * 2, 3)) == operations(layer.speculate([3] * 9, 3))


@pytest.mark.parametrize(
    ("change", "limit"),
    [
        ({"state": torch.zeros(2, 1, 8, 8)}, "state is torch.float32"),
        ({"state": torch.zeros(2, 2, 8, 8).bfloat16()[:, :1]}, "contiguous state"),
        ({"g": torch.zeros(9, 1).bfloat16()}, "g is torch.bfloat16"),
        ({"actual_seq_lengths": torch.tensor([9]).int()}, "at most 8 tokens"),
        ({"actual_seq_lengths": torch.tensor([4, 4]).int()}, "add up"),
        ({"ssm_state_indices": torch.full((9,), -1).int()}, "within the state"),
        ({"ssm_state_indices": torch.ones(9).long()}, "torch.int64"),
        ({"num_accepted_tokens": torch.tensor([5, 5]).int()}, "from 1 to the length"),
    ],
)
def test_host_mode_refuses_what_the_recurrent_operator_refuses(change, limit):
    rows = torch.zeros(9, 1, 8).bfloat16()
    arguments = {
        "state": torch.zeros(2, 1, 8, 8).bfloat16(),
        "beta": rows[..., 0],
        "scale": 1.0,
        "actual_seq_lengths": torch.tensor([4, 5]).int(),
        "ssm_state_indices": torch.ones(9).int(),
    }
    with pytest.raises(LimitError, match=limit):
        npu.operators().npu_recurrent_gated_delta_rule(rows, rows, rows, **arguments | change)
