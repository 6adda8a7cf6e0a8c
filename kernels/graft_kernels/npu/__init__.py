"""The torch_npu layer: Ascend's fused operators, or their references on the CPU when `GRAFT_DEVICE=host`."""

import importlib
import os
from typing import Any

import torch


def host_mode() -> bool:
    """Whether the CPU stands in for an NPU."""
    return os.environ.get("GRAFT_DEVICE") == "host"


def available(device: torch.device | str) -> bool:
    """Whether tensors on `device` take the `npu_*` operators."""
    kind = device.partition(":")[0] if isinstance(device, str) else device.type
    return kind == ("cpu" if host_mode() else "npu")


def operators() -> Any:
    """The namespace whose attributes are the `npu_*` operators."""
    if host_mode():
        from graft_kernels.npu import host

        return host.operators
    return importlib.import_module("torch_npu")


def runtime() -> Any:
    """`torch.npu`: devices, streams, events and memory."""
    return importlib.import_module("graft_kernels.npu.host.runtime" if host_mode() else "torch_npu.npu")
