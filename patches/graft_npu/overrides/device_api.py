"""vLLM's GPU worker and runners reach the device through `torch.cuda` and `torch.accelerator`."""

from collections.abc import Callable
from typing import Any

from graft_npu.detection import has_device
from graft_npu.overrides.registry import patches

FUNCTIONS = {
    "torch.accelerator:current_stream": "current_stream",
    "torch.accelerator:device_count": "device_count",
    "torch.accelerator:empty_cache": "empty_cache",
    "torch.accelerator:get_memory_info": "mem_get_info",
    "torch.accelerator:memory_reserved": "memory_reserved",
    "torch.accelerator:memory_stats": "memory_stats",
    "torch.accelerator:reset_peak_memory_stats": "reset_peak_memory_stats",
    "torch.accelerator:set_device_index": "set_device",
    "torch.accelerator:set_stream": "set_stream",
    "torch.accelerator:synchronize": "synchronize",
    "torch.cuda:current_stream": "current_stream",
    "torch.cuda:is_current_stream_capturing": "is_current_stream_capturing",
    "torch.cuda:set_stream": "set_stream",
    "torch.cuda:stream": "stream",
}
CLASSES = {"torch:Event": "Event", "torch:Stream": "Stream", "torch.cuda:Event": "Event", "torch.cuda:Stream": "Stream"}


def _from_runtime(name: str) -> Callable[..., Any]:
    def forward(*args: Any, **kwargs: Any) -> Any:
        from graft_kernels import npu

        return getattr(npu.runtime(), name)(*args, **kwargs)

    return forward


for target, name in FUNCTIONS.items():
    patches.replace(target, by=_from_runtime(name), why=f"On Ascend this is torch.npu.{name}", when=has_device)

for target, name in CLASSES.items():
    patches.replace(target, by=f"graft_npu.streams:{name}", why=f"On Ascend this is torch.npu.{name}", when=has_device)

patches.replace(
    "vllm.utils.torch_utils:current_stream",
    by=_from_runtime("current_stream"),
    why="vLLM remembers the stream last given to torch.cuda.set_stream, which torch.npu's switches do not pass",
    when=has_device,
)


@patches.wrap(
    "vllm.v1.executor.ray_env_utils:get_driver_env_vars",
    why="Ray's workers would get the driver's ASCEND_RT_VISIBLE_DEVICES, which can hide the NPUs that Ray gave them",
    until="vLLM holds back Platform.device_control_env_var, as it does CUDA_VISIBLE_DEVICES",
)
def keep_visible_devices_local(original: Callable[[set[str]], Any], worker_specific_vars: set[str]) -> Any:
    from vllm.platforms import current_platform

    return original(worker_specific_vars | {current_platform.device_control_env_var})


@patches.replace(
    "vllm.utils.platform_utils:is_uva_available",
    why="vLLM takes pinned memory to mean that the device can read it in place, which an NPU cannot",
)
def is_uva_available() -> bool:
    return False
