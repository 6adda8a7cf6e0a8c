"""Triton kernels that take tables of raw addresses. `register_kernels` cannot help: a stand-in needs the tensors."""

from collections.abc import Sequence
from typing import Any

from graft_npu import runner_choice
from graft_npu.overrides.registry import patches

WHY = "Its Triton kernel takes raw addresses"

patches.replace(
    "vllm.v1.worker.gpu.block_table:BlockTables.gather_block_tables", by="graft_npu.runner.block_tables:gather", why=WHY
)
patches.replace(
    "vllm.v1.worker.gpu.block_table:BlockTables.compute_slot_mappings",
    by="graft_npu.runner.block_tables:slots",
    why=WHY,
)
patches.replace("vllm.v1.worker.utils:KVBlockZeroer", by="graft_npu.runner.zeroing:BlockZeroer", why=WHY)
patches.replace(
    "vllm.v1.worker.mamba_utils:MambaSpecDecodeGPUContext", by="graft_npu.runner.state_copies:StateCopies", why=WHY
)


@patches.replace("vllm.v1.worker.gpu.buffer_utils:FusedStagedWriter.apply", why=WHY)
def write_each(self: Any, tensors: Sequence[Any], output_ptrs: Any, output_strides: Any) -> None:
    for tensor in tensors:
        tensor.apply_write()


@patches.wrap(
    "vllm.v1.worker.gpu.model_states.mamba_hybrid:MambaHybridModelState.preprocess_state",
    why="Without a Triton kernel, copying recurrent states is cheap only if the host says when none can move",
)
def expect_state_copies(original: Any, self: Any, input_batch: Any, *args: Any, **kwargs: Any) -> None:
    if copies := getattr(self, "_mamba_ctx", None):  # Only with prefix caching.
        # The host's lengths count every draft of the steps in flight as kept, and this step's may be dropped too.
        in_flight, drafts = self.vllm_config.max_concurrent_batches, self.vllm_config.num_speculative_tokens
        lengths = input_batch.seq_lens_cpu_upper_bound.numpy()[: input_batch.num_reqs]
        before = lengths - input_batch.num_scheduled_tokens
        copies.expect(before - in_flight * drafts, lengths + drafts, in_flight)
    original(self, input_batch, *args, **kwargs)


@patches.replace(
    "vllm.v1.worker.mamba_utils:collect_mamba_copy_meta",
    why=WHY,
    when=runner_choice.has_both_runners,
    until="no supported vLLM has the V1 runner",
)
def copy_state_now(
    copy_bufs: Any,
    kv_cache_config: Any,
    mamba_state_copy_funcs: Any,
    mamba_group_ids: list[int],
    src_block_idx: int,
    dest_block_idx: int,
    accept_token_bias: int,
    req_state: Any,
    forward_context: dict[str, Any],
) -> None:
    assert accept_token_bias == 0, "with speculation, the V1 runner copies through StateCopies"
    for group in mamba_group_ids:
        blocks = req_state.block_ids[group]
        for layer in kv_cache_config.kv_cache_groups[group].layer_names:
            for states in forward_context[layer].kv_cache:
                states[blocks[dest_block_idx]] = states[blocks[src_block_idx]]
