"""What we assume of torch_npu, against its wheel."""

import ast
import inspect
import re
from pathlib import Path

import pytest
import torch

from graft_kernels.npu import host
from graft_kernels.npu.host import runtime
from graft_npu.overrides.device_api import CLASSES, FUNCTIONS
from tests.graft_kernels.npu import wheel

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
SOURCE = "\n".join(file.read_text() for root in ("kernels", "patches") for file in (ROOT / root).rglob("*.py"))


def test_every_operator_in_our_source_has_a_reference():
    assert set(re.findall(r"\.(npu_\w+)", SOURCE)) == set(vars(host.operators))


@pytest.mark.parametrize("name", vars(host.operators))
def test_a_reference_takes_part_of_the_real_schema(name):
    """So a call that it takes means the same to the real operator."""
    real = torch._C.parse_schema(wheel.schemas()[name]).arguments
    ours = inspect.signature(getattr(host.operators, name)).parameters
    positional = [name for name, parameter in ours.items() if parameter.kind is not parameter.KEYWORD_ONLY]
    assert positional == [argument.name for argument in real if not argument.kwarg_only][: len(positional)]
    assert {argument.name for argument in real if not argument.has_default_value()} <= set(ours)
    by_name = {argument.name: argument for argument in real}
    for parameter in ours.values():
        theirs = by_name[parameter.name]
        if parameter.default is not parameter.empty:
            assert theirs.has_default_value()
            assert (parameter.default or None) == (theirs.default_value or None)


@pytest.fixture(scope="module")
def real_runtime():
    """The functions and classes that `torch_npu.npu` defines or imports from its own modules."""

    def definitions(module):
        body = ast.parse(wheel.read(f"npu/{module}.py")).body
        return {node.name: node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}, body

    found, body = definitions("__init__")
    for node in body:
        if (
            isinstance(node, ast.ImportFrom)
            and node.level
            and node.module in ("graphs", "memory", "random", "streams", "utils")
        ):
            defined, inner = definitions(node.module)
            names = [alias.name for alias in node.names]
            if names == ["*"]:
                (names,) = (ast.literal_eval(n.value) for n in inner if ast.unparse(n).startswith("__all__ ="))
            found |= {name: defined[name] for name in names if name in defined}
    return found


def test_every_runtime_name_that_we_use_has_a_stand_in():
    used = {*re.findall(r"runtime\(\)\.(\w+)", SOURCE), *FUNCTIONS.values(), *CLASSES.values()}
    assert used <= set(vars(runtime))


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, value in vars(runtime).items()
        if callable(value) and value.__module__ == runtime.__name__ and name[0] != "_"
    ],
)
def test_a_stand_in_takes_the_real_parameters(real_runtime, name):
    ours, theirs = getattr(runtime, name), real_runtime[name]
    pairs = [(ours, theirs)]
    if isinstance(ours, type):
        methods = {node.name: node for node in theirs.body if isinstance(node, ast.FunctionDef)}
        pairs = [(getattr(ours, name), methods[name]) for name in vars(ours) if inspect.isfunction(getattr(ours, name))]
    for function, definition in pairs:
        real = [argument.arg for argument in [*definition.args.args, definition.args.kwarg] if argument]
        assert list(inspect.signature(function).parameters) == real
