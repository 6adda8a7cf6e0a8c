"""vLLM's Triton kernels are written for GPUs. Those in `graft_kernels` do not ask vLLM, and are not affected."""

from graft_npu.overrides.registry import patches

patches.replace(
    "vllm.triton_utils.importing:HAS_TRITON",
    by=False,
    why="With triton-ascend installed, vLLM would choose kernels written for GPUs over its own PyTorch paths",
)
