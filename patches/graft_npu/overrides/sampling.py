"""Samplers that are several Triton kernels each, and so are replaced whole rather than through `register_kernels`."""

from typing import Any

from graft_npu.overrides.registry import patches

WHY = "It is written in Triton for GPUs"

patches.wrap("vllm.v1.worker.gpu.sample.gumbel:gumbel_sample", by="graft_npu.runner.sampling:gumbel_sample", why=WHY)
patches.wrap(
    "vllm.v1.worker.gpu.spec_decode.rejection_sampler_utils:rejection_sample",
    by="graft_npu.runner.sampling:rejection_sample",
    why=WHY,
)


@patches.wrap(
    "vllm.v1.worker.gpu.sample.sampler:Sampler._sample_random",
    why="Without a Triton kernel, drawing for a batch that is all greedy is skipped only if the host says so",
)
def skip_the_draw(
    original: Any,
    self: Any,
    processed_logits: Any,
    expanded_idx_mapping: Any,
    idx_mapping_np: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    if self.sampling_states.temperature.np[idx_mapping_np].any():
        return original(self, processed_logits, expanded_idx_mapping, idx_mapping_np, *args, **kwargs)
    return processed_logits.max(1).indices, processed_logits
