"""The linear attention of Qwen3-Next and Qwen3.5, on `graft_kernels`."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from vllm.forward_context import get_forward_context
from vllm.model_executor.layers.mamba.gdn.qwen_gdn_linear_attn import QwenGatedDeltaNetAttention
from vllm.model_executor.layers.mamba.mamba_utils import is_conv_state_dim_first

import graft_kernels
from graft_kernels import Cache, Weights


@QwenGatedDeltaNetAttention.register_oot
class NpuGatedDeltaNet(QwenGatedDeltaNetAttention):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.enable_fused_gdn_spec_decode = False  # A CUDA kernel, which would bypass `_forward_core`.

    def _forward_core(self, mixed_qkv: Tensor, b: Tensor, a: Tensor, core_attn_out: Tensor) -> None:
        core_attn_out.zero_()
        step = (get_forward_context().attn_metadata or {}).get(self.prefix)
        # The states go in as they are. A cast would be a copy, and the update would be lost with it.
        conv, state = self.kv_cache if step else self._scratch_states(mixed_qkv)
        cache = Cache(conv if is_conv_state_dim_first() else conv.mT, state)
        beta_scale = getattr(self, "beta_scale", 1.0)  # Not on every line.
        weights = Weights(self.conv1d.weight[:, 0], self.A_log, self.dt_bias, self.conv1d.bias, beta_scale)

        def run(kernel: partial[Tensor], rows: slice | Tensor) -> None:
            if isinstance(rows, slice):
                kernel(mixed_qkv[rows], a[rows], b[rows], weights, cache, out=core_attn_out[rows])
            else:
                core_attn_out[rows] = kernel(mixed_qkv[rows], a[rows], b[rows], weights, cache)

        if step is None:  # Memory is being profiled. One long prompt takes the most.
            starts, slots = (torch.tensor(values, device=a.device) for values in ([0, len(a)], [1]))
            run(partial(graft_kernels.prefill, starts=starts, slots=slots, has_state=slots < 0), slice(None))
            return

        # Plain decodes come first. Beside drafts there are none: vLLM counts them as prefills.
        decodes, drafts = step.num_decodes, step.num_spec_decodes
        if decodes:
            run(partial(graft_kernels.decode, slots=step.non_spec_state_indices_tensor[:decodes]), slice(decodes))
        if drafts:
            speculate = partial(
                graft_kernels.speculate,
                starts=step.spec_query_start_loc[: drafts + 1],
                slots=step.spec_state_indices_tensor[:drafts],
                accepted=step.num_accepted_tokens[:drafts],
            )
            run(speculate, step.spec_token_indx if step.num_prefills else slice(step.num_actual_tokens))
        if step.num_prefills:
            prefill = partial(
                graft_kernels.prefill,
                starts=step.prefill_query_start_loc,
                slots=step.prefill_state_indices,
                has_state=step.prefill_has_initial_state,
            )
            run(prefill, step.non_spec_token_indx if drafts else slice(decodes, step.num_actual_tokens))

    def _scratch_states(self, like: Tensor) -> list[Tensor]:
        """The null slot and one more."""
        kinds = zip(self.get_state_shape(), self.get_state_dtype(), strict=True)
        return [like.new_zeros(2, *shape, dtype=dtype) for shape, dtype in kinds]
