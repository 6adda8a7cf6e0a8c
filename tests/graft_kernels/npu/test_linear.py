"""The CPU's matrix products are as exact as rounding a float64 product once."""

import pytest
import torch

from graft_kernels.npu.host import linear


def operands(rows, dtype, has_bias):
    """The weight is several blocks and a part of one, and the input is strided."""
    torch.manual_seed(0)
    x, weight = torch.randn(*rows, 600).to(dtype)[..., ::2], (torch.randn(2002, 300) / 16).to(dtype)
    bias = torch.randn(2002).to(dtype) if has_bias else None
    exact = x.double() @ weight.double().T + (bias.double() if has_bias else 0)
    return x, weight, bias, exact.to(dtype)


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("rows", [(0,), (5,), (2, 7)])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_widened_product_is_rounded_once(dtype, rows, has_bias):
    x, weight, bias, exact = operands(rows, dtype, has_bias)
    torch.testing.assert_close(linear.widened_product(x, weight, bias), exact)


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("rows", [(1,), (2, 7)])
def test_a_packed_weight_gives_the_same_product(rows, has_bias):
    x, weight, bias, exact = operands(rows, torch.float32, has_bias)
    torch.testing.assert_close(linear.packed_product(x, linear.pack(weight), bias), exact)


def test_a_large_bfloat16_weight_is_either_packed_or_widened():
    x, weight, *_ = operands((16,), torch.bfloat16, False)
    assert linear.gains_by_widening(x, weight) == (linear.pack(weight) is None)


def test_widening_does_not_hide_dtypes_that_differ():
    x, weight, *_ = operands((16,), torch.bfloat16, False)
    assert not linear.gains_by_widening(x, weight.half())
