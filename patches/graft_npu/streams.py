"""The device's stream and event, for where vLLM names CUDA's or torch's generic ones."""

from typing import Any

from graft_kernels import npu

Stream = npu.runtime().Stream


class Event(npu.runtime().Event):  # type: ignore[misc]
    def __new__(cls, *args: Any, device: Any = None, external: bool = False, **kwargs: Any) -> Any:
        """Ascend's event takes neither keyword."""
        return super().__new__(cls, *args, **kwargs)
