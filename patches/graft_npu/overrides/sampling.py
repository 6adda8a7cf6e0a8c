"""Samplers that are several Triton kernels each, and so are replaced whole rather than through `register_kernels`."""

from graft_npu.overrides.registry import patches

WHY = "It is written in Triton for GPUs"

patches.wrap("vllm.v1.worker.gpu.sample.gumbel:gumbel_sample", by="graft_npu.runner.sampling:gumbel_sample", why=WHY)
patches.wrap(
    "vllm.v1.worker.gpu.spec_decode.rejection_sampler_utils:rejection_sample",
    by="graft_npu.runner.sampling:rejection_sample",
    why=WHY,
)
patches.wrap(
    "vllm.v1.sample.rejection_sampler:rejection_sample",
    by="graft_npu.runner.v1_sampling:rejection_sample",
    why=WHY,
    versions="<0.36",
    until="no supported vLLM has the V1 runner",
)
patches.edit(
    "vllm.v1.sample.ops.topk_topp_sampler:apply_top_k_top_p",
    old="HAS_TRITON",
    new="False",
    why="With triton-ascend installed, vLLM would choose a kernel written for GPUs over its own PyTorch path",
)
