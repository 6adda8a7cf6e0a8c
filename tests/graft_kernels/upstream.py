"""vLLM 0.36.0's Triton kernels, called as its Qwen layer calls them. Needs a GPU.

Each function prepares the metadata, which vLLM builds once for all layers, and returns what a layer runs. The layer's
final copy of the output is left out, in vLLM's favour.
"""

from types import SimpleNamespace
from unittest import mock

import torch
from vllm.model_executor.layers.mamba.ops.causal_conv1d import causal_conv1d_fn, causal_conv1d_update
from vllm.model_executor.layers.mamba.ops.gather_initial_states import gather_initial_states
from vllm.model_executor.layers.mamba.ops.scatter_states import scatter_states
from vllm.third_party.flash_linear_attention import ops
from vllm.third_party.flash_linear_attention.ops import fused_gdn_decode_post_conv_mtp as mtp
from vllm.third_party.flash_linear_attention.ops.index import prepare_chunk_indices, prepare_chunk_offsets
from vllm.v1.attention.backends.utils import compute_causal_conv1d_metadata


def prefill(call):
    weights, cache, heads = call.weights, call.cache, call.cache.heads
    starts, slots, has_state = (call.indices[name] for name in ("starts", "slots", "has_state"))
    tables = compute_causal_conv1d_metadata(starts.cpu(), device=starts.device)
    metadata = SimpleNamespace(**dict(zip(("nums_dict", "batch_ptr", "token_chunk_offset_ptr"), tables, strict=True)))
    chunks = {"chunk_indices": prepare_chunk_indices(starts, 64), "chunk_offsets": prepare_chunk_offsets(starts, 64)}

    def run():
        mixed = causal_conv1d_fn(
            call.qkv.T, weights.conv, weights.conv_bias, cache.conv, starts, slots, has_state, metadata=metadata
        ).T
        tokens = ops.fused_post_conv_prep(
            mixed, call.a, call.b, weights.A_log, weights.dt_bias, heads.keys, heads.key_dim, heads.value_dim
        )
        out, final = ops.chunk_gated_delta_rule(
            *(part[None] for part in tokens),
            initial_state=gather_initial_states(cache.state, slots, has_state),
            output_final_state=True,
            cu_seqlens=starts,
            **chunks,
        )
        scatter_states(cache.state, final, slots)
        return out[0]

    return run


def decode(call):
    weights, slots, out = call.weights, call.indices["slots"], _output(call)

    def run():
        ops.fused_recurrent_gated_delta_rule_packed_decode(
            mixed_qkv=_update(call, conv_state_indices=slots),
            a=call.a,
            b=call.b,
            A_log=weights.A_log,
            dt_bias=weights.dt_bias,
            scale=call.cache.heads.scale,
            initial_state=call.cache.state,
            out=out[:, None],
            ssm_state_indices=slots,
            use_qk_l2norm_in_kernel=True,
        )
        return out

    return run


def speculate(call):
    heads, weights, indices = call.cache.heads, call.weights, call.indices
    sizes = [heads.keys * heads.key_dim] * 2 + [heads.values * heads.value_dim]

    def run():
        parts = _update_steps(call).split(sizes, dim=1)
        q, k, v = (part.contiguous().view(1, len(part), -1, heads.key_dim) for part in parts)
        out, _ = ops.fused_sigmoid_gating_delta_rule_update(
            *(weights.A_log, call.a, call.b, weights.dt_bias, q, k, v),
            initial_state=call.cache.state,
            cu_seqlens=indices["starts"],
            ssm_state_indices=indices["slots"],
            num_accepted_tokens=indices["accepted"],
            use_qk_l2norm_in_kernel=True,
        )
        return out[0]

    return run


def speculate_fused(call):
    """The Triton port of vLLM's fused CUDA step, less its second kernel: the output norm, which we do not do."""
    weights, indices, out = call.weights, call.indices, _output(call)
    norm = {"output_gate": out, "norm_weight": out[0, 0], "norm_eps": 0.0, "output_gate_activation": "silu"}

    def run():
        with mock.patch.object(mtp, "_gdn_mtp_gated_rmsnorm_kernel"):
            return mtp.fused_gdn_decode_post_conv_mtp_triton(
                *(_update_steps(call, enable_pdl=True), call.a, call.b, weights.A_log, weights.dt_bias),
                *(indices["slots"], indices["starts"], indices["accepted"], call.cache.state),
                out=out,
                scale=call.cache.heads.scale,
                **norm,
            )

    return run


def _update(call, **options):
    weights, out = call.weights, call.qkv.new_empty(call.qkv.shape)
    return causal_conv1d_update(call.qkv, call.cache.conv, weights.conv, weights.conv_bias, "silu", out=out, **options)


def _update_steps(call, **options):
    slots = call.indices["slots"]
    return _update(
        call,
        conv_state_indices=slots[:, 0],
        num_accepted_tokens=call.indices["accepted"],
        query_start_loc=call.indices["starts"],
        max_query_len=slots.shape[1],
        **options,
    )


def _output(call):
    return torch.zeros(len(call.qkv), *call.cache.state.shape[1:3], dtype=call.qkv.dtype, device=call.qkv.device)


KERNELS = {"prefill": [prefill], "decode": [decode], "speculate": [speculate, speculate_fused]}
