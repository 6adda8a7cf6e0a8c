"""We take over only where there is a device, and no other platform plugin."""

import subprocess
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

import graft_npu
from graft_npu import detection
from tests.graft_npu.lines import ON_NPU, PINNED, environment

OURS = "graft_npu.platform.NpuPlatform"


def claims():
    return "other.Platform"


def declines():
    return None


def fails():
    raise ImportError("no driver")


@pytest.mark.parametrize(
    ("other", "allowed", "expected"),
    [("claims", None, None), ("claims", "graft_npu", OURS), ("declines", None, OURS), ("fails", None, OURS)],
)
def test_beside_another_plugin(monkeypatch, other, allowed, expected):
    installed = [*detection.entry_points(group="vllm.platform_plugins"), EntryPoint("other", f"{__name__}:{other}", "")]
    monkeypatch.setattr(detection, "entry_points", lambda group: installed)
    monkeypatch.setenv("GRAFT_DEVICE", "host")
    if allowed:
        monkeypatch.setenv("VLLM_PLUGINS", allowed)
    assert graft_npu.platform_plugin() == expected


@pytest.mark.parametrize(
    ("file", "torch_npu", "expected"),
    [("davinci3", True, OURS), ("davinci3", False, None), ("davinci_manager", True, None)],
)
def test_an_npu_is_a_device_file_and_torch_npu(monkeypatch, tmp_path, file, torch_npu, expected):
    (tmp_path / file).touch()
    monkeypatch.delenv("GRAFT_DEVICE", raising=False)
    monkeypatch.setattr(detection, "Path", lambda name: tmp_path if name == "/dev" else Path(name))
    monkeypatch.setattr(detection, "find_spec", lambda name: torch_npu or None)
    assert graft_npu.platform_plugin() == expected


def test_a_misspelt_setting_stops_the_start(monkeypatch):
    monkeypatch.setenv("GRAFT_DEVICE", "cpu")
    with pytest.raises(ValueError, match="GRAFT_DEVICE='cpu'"):
        graft_npu.general_plugin()


def python(code):
    env = environment(PINNED, GRAFT_DEVICE="")
    return subprocess.run([sys.executable, "-c", code], env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_registry_needs_neither_torch_nor_vllm():
    blocked = "import sys; sys.modules.update(torch=None, vllm=None, transformers=None, numpy=None)\n"
    assert int(python(blocked + "from graft_npu.overrides import patches; print(len(patches.status()))")) > 30


@pytest.mark.slow
@pytest.mark.skipif(ON_NPU, reason="there is a device")
def test_without_a_device_nothing_changes():
    printed = python(
        "import sys, vllm.plugins, vllm.platforms\n"
        "vllm.plugins.load_general_plugins()\n"
        "print(vllm.platforms.current_platform.is_out_of_tree(), sorted(m for m in sys.modules if m[:5] == 'graft'))"
    )
    assert printed.splitlines()[-1] == "False ['graft_npu', 'graft_npu.detection']"
