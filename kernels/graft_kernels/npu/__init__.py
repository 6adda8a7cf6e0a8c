"""The torch_npu layer: Ascend's fused operators, or their references on the CPU when `GRAFT_DEVICE=host`."""

import functools
import importlib
import os
from typing import Any

import torch

_load = functools.cache(importlib.import_module)


def host_mode() -> bool:
    """Whether the CPU stands in for an NPU."""
    return os.environ.get("GRAFT_DEVICE") == "host"


def available(device: torch.device | str) -> bool:
    """Whether tensors on `device` take the `npu_*` operators."""
    kind = device.partition(":")[0] if isinstance(device, str) else device.type
    return kind == ("cpu" if host_mode() else "npu")


def operators() -> Any:
    """The namespace whose attributes are the `npu_*` operators."""
    return _load("graft_kernels.npu.host").operators if host_mode() else _load("torch_npu")


def runtime() -> Any:
    """`torch.npu`: devices, streams, events and memory."""
    return _load("graft_kernels.npu.host.runtime" if host_mode() else "torch_npu.npu")
