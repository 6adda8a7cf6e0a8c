import importlib
import os
import subprocess
import sys
from textwrap import dedent

import pytest

from graft import Registry

# Nothing here may reach past this machine, or load the plugins that happen to be installed.
SECLUDED = {
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_PLUGINS": "toy",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # which, on any system, means "stay on loopback"
    "HF_HUB_OFFLINE": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
}


class World:
    """A folder on `sys.path`, where a test writes an upstream (`up`) and a plugin."""

    def __init__(self, root):
        self.root = root
        self.registries = []

    def write(self, module, source=""):
        path = self.root.joinpath(*module.split(".")).with_suffix(".py")
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.parent != self.root:
            (path.parent / "__init__.py").touch()
        path.write_text(dedent(source), encoding="utf-8")
        importlib.invalidate_caches()
        return path

    def load(self, module, source=None):
        if source is not None:
            self.write(module, source)
        return importlib.import_module(module)

    def registry(self, name="toy", **options):
        self.registries.append(Registry(name, **options))
        return self.registries[-1]

    def install(self, name, version="1.0", entry_points=""):
        info = self.root / f"{name}-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        (info / "entry_points.txt").write_text(dedent(entry_points))
        importlib.invalidate_caches()

    def run(self, script, *arguments, check=True, path=(), **variables):
        """Run a script in a fresh interpreter."""
        search = os.pathsep.join(map(str, [*path, self.root]))
        result = subprocess.run(
            [sys.executable, self.write("script", script), *arguments],
            env=os.environ | SECLUDED | {"PYTHONPATH": search} | variables,
            cwd=self.root,
            capture_output=True,
            text=True,
        )
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("VLLM_RAY_EXTRA_ENV_VAR_PREFIXES_TO_COPY", "")
    for variable in ("GRAFT_DISABLE", "GRAFT_VLLM_VERSION"):
        monkeypatch.delenv(variable, raising=False)
    world = World(tmp_path)
    yield world
    ours = [
        name
        for name in sys.modules
        if (tmp_path / name.partition(".")[0]).exists() or (tmp_path / f"{name}.py").exists()
    ]
    declared = [value for name in ours for value in vars(sys.modules[name]).values() if type(value) is Registry]
    for registry in reversed(world.registries + declared):
        registry.revert()
    for name in ours:
        del sys.modules[name]


@pytest.fixture
def patches(world):
    return world.registry()


@pytest.fixture(params=["patched first", "imported first"])
def start(request, world, patches):
    """Activate `patches` and import the modules, in both orders: the result must not depend on it."""

    def start(*modules):
        if request.param == "patched first":
            patches.activate()
        loaded = [world.load(module) for module in modules]
        patches.activate()
        return loaded[0] if len(loaded) == 1 else loaded

    return start
