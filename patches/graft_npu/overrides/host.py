"""What differs when the CPU is the device."""

from typing import Any

from graft_npu.detection import host_mode
from graft_npu.overrides.registry import patches


@patches.replace("torch:Tensor.record_stream", why="Host mode has no streams to keep memory alive for", when=host_mode)
def record_stream(self: Any, stream: Any) -> None:
    pass


@patches.replace(
    "vllm.utils.torch_utils:set_torch_threads_for_runtime",
    why="vLLM drops to one thread once a model is loaded, but in host mode those threads run the model",
    when=host_mode,
)
def keep_threads() -> None:
    pass
