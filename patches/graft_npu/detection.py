"""Whether vLLM is ours to run."""

import contextlib
import os
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path


def in_charge() -> bool:
    return has_device() and not _has_rival()


def has_device() -> bool:
    """The driver's device files are asked, since a process that has started the NPU runtime cannot fork."""
    return host_mode() or (any(Path("/dev").glob("davinci[0-9]*")) and find_spec("torch_npu") is not None)


def host_mode() -> bool:
    return os.environ.get("GRAFT_DEVICE") == "host"


def check_setting() -> None:
    if (setting := os.environ.get("GRAFT_DEVICE")) and not host_mode():
        raise ValueError(f"GRAFT_DEVICE={setting!r} is not understood: set it to 'host', or unset it to use an NPU")


def _has_rival() -> bool:
    """Whether another platform plugin claims this machine. vLLM would refuse to start with two."""
    allowed = os.environ.get("VLLM_PLUGINS")
    for plugin in entry_points(group="vllm.platform_plugins"):
        if plugin.module != __package__ and (allowed is None or plugin.name in allowed.split(",")):
            # vLLM reports a plugin that fails, and passes over it.
            with contextlib.suppress(Exception):
                if plugin.load()() is not None:
                    return True
    return False
