"""What each package may import. docs/architecture.md gives the reasons."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
FOLDERS = {
    Path(folder).name: ROOT / folder for folder in PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
}


def imports(package):
    for path in FOLDERS[package].rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def tops(package):
    return {name.partition(".")[0] for name in imports(package)} - {package}


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("graft", {"torch", "vllm", "graft_npu", "graft_kernels", "main2main"}),
        ("graft_kernels", {"vllm", "graft", "graft_npu", "main2main"}),
        ("graft_npu", {"main2main"}),
        ("main2main", {"torch", "vllm", "graft_npu", "graft_kernels"}),
    ],
)
def test_what_does_not_cross(package, forbidden):
    assert tops(package) & forbidden == set()


def test_main2main_takes_only_version_logic_from_graft():
    assert {name for name in imports("main2main") if name.partition(".")[0] == "graft"} <= {"graft.versions"}


def test_the_base_install_has_what_main2main_imports():
    declared = {canonicalize_name(Requirement(line).name) for line in PROJECT["project"]["dependencies"]}
    providers = packages_distributions()
    libraries = tops("main2main") - sys.stdlib_module_names - FOLDERS.keys()
    assert {name for name in libraries if declared.isdisjoint(map(canonicalize_name, providers[name]))} == set()
