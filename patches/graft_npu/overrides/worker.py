"""vLLM's worker sets up any device that `torch.accelerator` reaches, but for the word "cuda"."""

from graft import has
from graft_npu.overrides.registry import patches

patches.edit(
    "vllm.v1.worker.gpu_worker:Worker.init_device",
    old='self.device_config.device_type == "cuda"',
    new="self.device_config.device_type == current_platform.device_type",
    why="The worker refuses devices other than CUDA's",
)
patches.edit(
    "vllm.v1.worker.gpu_worker:Worker.init_device",
    old='torch.device(f"cuda:{visible_device_index}")',
    new="current_platform.device_at(visible_device_index)",
    why="The worker names its device cuda:N",
)
patches.edit(
    "vllm.v1.worker.gpu_worker:Worker.__init__",
    old="not HAS_TRITON",
    new="False",
    why="The V2 runner needs no Triton once its kernels are replaced",
    when=lambda: not has("vllm.v1.worker.gpu_worker:Worker._validate_triton"),
    until="every supported vLLM has the hook Worker._validate_triton",
)
