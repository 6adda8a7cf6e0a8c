"""The real torch_npu, read from its wheel. It cannot be imported without CANN."""

import ast
import functools
import math
import os
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path
from unittest.mock import Mock

import torch
import yaml
from filelock import FileLock
from torch.utils._pytree import tree_leaves, tree_map_only

from graft_kernels.npu import host


@functools.cache
def read(name):
    release = ".".join(torch.__version__.split(".")[:2])
    folder = Path(sys.prefix, "wheels", f"torch_npu-{release}")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not any(folder.glob("*.whl")):
            download = ["download", "--quiet", "--no-deps", "--dest", folder, f"torch-npu=={release}.*"]
            subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        return wheel.read(f"torch_npu/{name}").decode()


@functools.cache
def schemas(kind="custom"):
    """Of torch_npu's own operators, or of those of PyTorch that are `supported`."""
    declared = yaml.load(read("csrc/aten/npu_native_functions_by_codegen.yaml"), yaml.CSafeLoader)[kind]
    found = (entry if isinstance(entry, str) else entry["func"] for entry in declared)
    return {schema.partition("(")[0]: schema for schema in found}


def shape_functions():
    """torch_npu's own functions from an operator's arguments to its empty results."""
    found = {}

    def impl(library, name):
        return lambda function: found.setdefault(name, function)

    module = ast.parse(read("op_plugin/meta/_meta_registrations.py"))
    module.body = [node for node in module.body if not isinstance(node, ast.Import | ast.ImportFrom)]
    names = {"torch": torch, "math": math, "os": os, "warnings": warnings, "impl": impl}
    names |= {"get_soc_version": lambda: 220, "get_cann_version": lambda *_: "9.1.0", "ops_error": str}
    names |= {name: Mock() for name in ("Library", "ErrCode", "torch_npu", "has_side_effect")}
    # Only what is ours to call is run: the rest reaches for operators that are not defined here.
    module.body = [node for node in module.body if isinstance(node, ast.FunctionDef | ast.Assign | ast.ClassDef)]
    exec(compile(module, "torch_npu's shape functions", "exec"), names)
    return found


def check_every_call():
    """From now on, each call of a host operator must also pass the real schema, and give the real shapes."""
    global _library
    _library, shapes = torch.library.Library("real_npu", "DEF"), shape_functions()

    def describe(results):
        return [(tuple(tensor.shape), tensor.dtype) for tensor in tree_leaves(results) if tensor is not None]

    def checked(name, reference, *args, **kwargs):
        empty_args, empty_kwargs = tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), (args, kwargs))
        expected = getattr(torch.ops.real_npu, name)(*empty_args, **empty_kwargs)
        results = reference(*args, **kwargs)
        assert describe(results) == describe(expected), f"{name}: {describe(results)}, not {describe(expected)}"
        return results

    for name, reference in vars(host.operators).items():
        _library.define(schemas()[name])
        _library.impl(name, shapes[name], "Meta")
        setattr(host.operators, name, functools.partial(checked, name, reference))
