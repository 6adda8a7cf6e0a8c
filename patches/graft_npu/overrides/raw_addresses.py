"""Triton kernels that take tables of raw addresses. `register_kernels` cannot help: a stand-in needs the tensors."""

from collections.abc import Sequence
from typing import Any

from graft_npu import v1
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
    "vllm.v1.worker.mamba_utils:MambaSpecDecodeGPUContext",
    by="graft_npu.runner.state_copies:StateCopies",
    why=WHY,
    when=lambda: not v1.present(),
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
