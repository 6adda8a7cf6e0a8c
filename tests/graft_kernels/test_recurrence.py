import pytest
import torch
from transformers import Qwen3_5TextConfig
from transformers.models.qwen3_5.modeling_qwen3_5 import Qwen3_5GatedDeltaNet

from graft_kernels.layer import Heads
from tests.graft_kernels.calls import Layer
from tests.graft_kernels.recurrence import error, recurrence


class Returns(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


@pytest.mark.parametrize("decay", [1e-4, 0.1, 5.0])
@pytest.mark.parametrize("length", [1, 63, 130])
def test_the_recurrence_is_transformers_layer_without_its_projections(length, decay):
    heads = Heads(keys=2, key_dim=16, values=6, value_dim=8)
    call = Layer(heads, decay=decay).prefill([length], has_state=[False])
    config = Qwen3_5TextConfig(
        hidden_size=4,
        linear_num_key_heads=heads.keys,
        linear_key_head_dim=heads.key_dim,
        linear_num_value_heads=heads.values,
        linear_value_head_dim=heads.value_dim,
    )
    layer = Qwen3_5GatedDeltaNet(config, layer_idx=0).requires_grad_(False)
    layer.conv1d.weight[:, 0], layer.A_log[:], layer.dt_bias[:] = (
        call.weights.conv,
        call.weights.A_log,
        call.weights.dt_bias,
    )
    layer.in_proj_qkv = Returns(lambda _: call.qkv[None])
    layer.in_proj_a = Returns(lambda _: call.a[None])
    layer.in_proj_b = Returns(lambda _: call.b[None])
    layer.norm = Returns(lambda core, gate: core)
    layer.out_proj = torch.nn.Identity()
    expected = recurrence(call).out
    assert error(layer(torch.zeros(1, length, 4)).view_as(expected), expected) < 2e-5
