"""Host mode refuses what Ascend refuses, and only the right device takes the operators."""

import pytest
import torch

from graft_kernels import npu
from graft_kernels.npu.host import operators
from graft_kernels.npu.host.limits import LimitError


def ones(*shape, dtype=torch.bfloat16):
    return torch.ones(shape, dtype=dtype)


def attend(dtype=torch.bfloat16, block_size=128, size=16, stride=1, **changes):
    cache = ones(2 * stride, block_size, size, dtype=dtype)[::stride]
    lengths = {"actual_seq_lengths": [1], "actual_seq_lengths_kv": [5]}
    layout = {"input_layout": "BSND", "num_key_value_heads": 1, "block_size": block_size}
    options = lengths | layout | {"block_table": ones(1, 1, dtype=torch.int32)} | changes
    operators.npu_fused_infer_attention_score(ones(1, 1, 1, size, dtype=dtype), cache, cache, **options)


def write(slot=0, **options):
    cache = ones(1, 128, 1, 16)
    operators.npu_scatter_pa_kv_cache(ones(1, 1, 16), ones(1, 1, 16), cache, cache, torch.tensor([slot]), **options)


def rotate(size=64, sections=(0, 0, 0)):
    operators.npu_mrope(torch.tensor([0]), *[ones(1, size)] * 3, size, mrope_section=list(sections))


REFUSED = {
    "query is torch.float32": lambda: attend(dtype=torch.float32),
    "blocks of 128": lambda: attend(block_size=64),
    "a head size of 16": lambda: attend(size=24),
    "a contiguous key": lambda: attend(stride=2),
    "block_table is torch.int64": lambda: attend(block_table=ones(1, 1, dtype=torch.int64)),
    "covers the longest": lambda: attend(actual_seq_lengths_kv=[129]),
    "no fewer blocks": lambda: attend(actual_seq_lengths_kv=[384], block_table=ones(1, 3, dtype=torch.int32)),
    "as wide as the block table": lambda: attend(atten_mask=ones(1, 1, 1, 5, dtype=torch.bool)),
    "2,048 by 2,048": lambda: attend(sparse_mode=3),
    "cache_mode": write,
    "not negative": lambda: write(-1, cache_mode="Norm"),
    "gamma is torch.float32": lambda: operators.npu_rms_norm(ones(2, 8), ones(8, dtype=torch.float32)),
    "a contiguous self": lambda: operators.npu_gemma_rms_norm(ones(8, 8).T, ones(8)),
    "self is torch.float64": lambda: operators.npu_swiglu(ones(2, 8, dtype=torch.float64)),
    "multiple of 32": lambda: rotate(size=16),
    "no sections": lambda: rotate(sections=[11, 11, 10]),
    "fewer than 1,000": lambda: operators.npu_rotary_mul(ones(1000, 1, 1, 2), ones(1, 1, 1, 2), ones(1, 1, 1, 2)),
}


@pytest.mark.parametrize("limit", REFUSED)
def test_refused(limit):
    with pytest.raises(LimitError, match=limit):
        REFUSED[limit]()


def test_within_the_limits_the_same_calls_pass():
    assert attend() is write(cache_mode="Norm") is rotate() is None


@pytest.mark.parametrize(("setting", "devices"), [("host", ["cpu"]), ("", ["npu:1"])])
def test_which_device_takes_the_operators(monkeypatch, setting, devices):
    monkeypatch.setenv("GRAFT_DEVICE", setting)
    assert [device for device in ("cpu", "npu:1", "cuda") if npu.available(device)] == devices
