"""The wheel, in an environment of its own that has neither torch nor vLLM."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.main2main.repos import make_plugin, make_upstream

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def install(python, folder, *requirements):
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    subprocess.run([*PIP, "--python", folder / "bin/python", "install", "--no-compile", *requirements], check=True)


@pytest.fixture(scope="module")
def run(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    install(sys.executable, folder, wheel)
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache"), "PYTHONPATH": ""}

    def run(program, *arguments):
        command = [folder / "bin" / program, *arguments]
        return subprocess.run(
            command, cwd=folder, env=environment, check=True, text=True, stdout=subprocess.PIPE
        ).stdout

    return run


def test_each_package_is_typed(wheel):
    marked = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist() if name.endswith("/py.typed")}
    assert marked == {"graft", "graft_npu", "graft_kernels", "main2main"}


def test_it_is_light(run):
    assert (
        run("python", "-c", "from importlib.util import find_spec as f; print(f('torch'), f('vllm'))") == "None None\n"
    )


@pytest.mark.parametrize("program", ["graft", "main2main"])
def test_the_commands_explain_themselves(run, program):
    assert "Examples:" in run(program, "--help")
    assert program in run(program, "--version")


def test_sync(run, tmp_path):
    body = "def {}(items):\n    total = sum(items)\n    padded = total + total % 8\n    return max(padded, 16)\n"
    upstream = make_upstream(tmp_path, {"vllm/core.py": body.format("measure")})
    plugin = make_plugin(tmp_path, {"vllm_toy/user.py": "from vllm.core import measure\n"}, upstream)
    upstream.commit({"vllm/core.py": "", "vllm/sizes.py": body.format("measure")})
    run("main2main", "sync", "--plugin", plugin.path, "--upstream", upstream.path)
    assert plugin.read("vllm_toy/user.py") == "from vllm.sizes import measure\n"


@pytest.mark.skipif(not shutil.which("python3.15"), reason="needs python3.15")
def test_what_depends_on_the_grammar_or_the_bytecode_holds_on_python_3_15(wheel, tmp_path):
    install("python3.15", tmp_path, wheel, "hypothesis", "pytest", "pytest-timeout")
    tests = [
        "tests/graft/test_editing.py",
        "tests/graft/test_wrapping.py",
        "tests/main2main/checks/test_new_syntax.py",
        "tests/main2main/rewrites/test_new_syntax.py",
        "tests/main2main/test_any_python.py",
    ]
    subprocess.run([tmp_path / "bin/pytest", "-q", "-m", "not slow", *tests], cwd=ROOT, check=True)
