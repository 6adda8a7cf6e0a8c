import re
from dataclasses import replace

import pytest
import torch

from tests.graft_kernels.calls import Layer


def changed(call, name, change):
    """The call with one argument, named as in the error messages, changed."""
    owner, _, field = name.partition(".")
    if field:
        part = getattr(call, owner)
        return replace(call, **{owner: replace(part, **{field: change(getattr(part, field))})})
    if name in call.indices:
        return replace(call, indices=call.indices | {name: change(call.indices[name])})
    return replace(call, **{name: change(getattr(call, name))})


LAYER = Layer(bias=True)
CALLS = {"prefill": LAYER.prefill([2, 3]), "decode": LAYER.decode(2), "speculate": LAYER.speculate([2, 3], 3)}
SHARED = [
    "qkv",
    "a",
    "b",
    "cache.conv",
    "cache.state",
    *(f"weights.{x}" for x in ("conv", "conv_bias", "A_log", "dt_bias")),
]
ARGUMENTS = [(kind, name) for kind, call in CALLS.items() for name in [*SHARED, *call.indices]]


@pytest.mark.parametrize(("kind", "name"), ARGUMENTS)
def test_a_wrong_argument_is_named_and_changes_nothing(kind, name):
    call = CALLS[kind].copy()
    for change, complaint in [
        (lambda x: x[None], "must have shape"),
        (lambda x: x.double(), "must be torch"),
        (lambda x: x.to("meta"), "is on meta"),
    ]:
        with pytest.raises(ValueError, match=f"{re.escape(name)} {complaint}"):
            changed(call, name, change)()
    assert torch.equal(call.cache.conv, CALLS[kind].cache.conv)


@pytest.mark.parametrize(
    ("kind", "name", "change", "message"),
    [
        ("prefill", "starts", lambda x: x[1:], r"starts must have shape \[3\], not \[2\]"),
        ("prefill", "a", lambda x: x[1:], r"a must have shape \[5, 2\], not \[4, 2\]"),
        ("decode", "slots", lambda x: x[1:], r"slots must have shape \[2\], not \[1\]"),
        ("decode", "cache.conv", lambda x: x.mT, r"cache.conv must have shape \[4, 128, columns\]"),
        ("decode", "cache.state", lambda x: x[:, :, 1:], "128 channels are not 2 value heads of 31"),
        ("decode", "cache.state", lambda x: x[..., :0], "cache.state is empty"),
        ("decode", "weights.conv", lambda x: x[:, :1], "at least 2 wide"),
        ("speculate", "cache.conv", lambda x: x[:, :, :3], "has 3 columns.*needs 5"),
        ("speculate", "slots", lambda x: x[:, :0], "at least one column"),
    ],
)
def test_sizes_must_agree(kind, name, change, message):
    with pytest.raises(ValueError, match=message):
        changed(CALLS[kind], name, change)()


def test_out_must_be_contiguous_and_of_the_inputs_dtype():
    with pytest.raises(ValueError, match="out must be contiguous"):
        CALLS["decode"](out=torch.zeros(2, 2, 64)[..., :32])
    with pytest.raises(ValueError, match=r"out must be torch\.float32"):
        CALLS["decode"](out=torch.zeros(2, 2, 32).half())
