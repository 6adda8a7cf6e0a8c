"""The part of `torch.npu` that we use, for the CPU: work is done once it is issued, and memory is the process's."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import psutil  # type: ignore[import-untyped]
import torch

DEVICES = 8
MEMORY = 4 * 2**30
"""What each pretended device has. vLLM fills most of it with its cache, so it is not the machine's memory."""

_resident_before = 0


class Event:
    def __new__(cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> Self:
        return super().__new__(cls)

    def record(self, stream: "Stream | None" = None) -> None: ...
    def wait(self, stream: "Stream | None" = None) -> None: ...
    def synchronize(self) -> None: ...
    def query(self) -> bool:
        return True


class Stream:
    device = torch.device("cpu")

    def __new__(cls, device: Any = None, priority: int = 0, **kwargs: Any) -> Self:
        return super().__new__(cls)

    def wait_event(self, event: Event) -> None: ...
    def wait_stream(self, stream: "Stream") -> None: ...
    def synchronize(self) -> None: ...
    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()

    def query(self) -> bool:
        return True


_STREAM = Stream()


def current_stream(device: Any = None) -> Stream:
    return _STREAM


def stream(stream: Stream | None) -> AbstractContextManager[None]:
    return nullcontext()


def set_stream(stream: Stream) -> None: ...
def synchronize(device: Any = None) -> None: ...
def empty_cache() -> None: ...
def reset_peak_memory_stats(device: Any = None) -> None: ...
def manual_seed_all(seed: int) -> None: ...
def is_current_stream_capturing() -> bool:
    return False


def is_initialized() -> bool:
    return False


def device_count() -> int:
    return DEVICES


def get_device_name(device_name: Any = None) -> str:
    return "host"


def set_device(device: Any) -> None:
    """What the process allocates from now on counts as the device's."""
    global _resident_before
    _resident_before = psutil.Process().memory_info().rss


def memory_allocated(device: Any = None) -> int:
    return max(0, int(psutil.Process().memory_info().rss) - _resident_before)


memory_reserved = memory_allocated


def memory_stats(device: Any = None) -> dict[str, int]:
    return dict.fromkeys(["allocated_bytes.all.current", "allocated_bytes.all.peak"], memory_allocated())


def mem_get_info(device: Any = None) -> tuple[int, int]:
    return max(0, MEMORY - memory_allocated()), MEMORY
