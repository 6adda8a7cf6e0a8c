"""Take every Triton kernel through Ascend's compiler, at each configuration that an NPU would launch.

No NPU or CANN is needed. The compiler lowers a kernel to LLVM IR, which finds unsupported operations and overflows of
the unified buffer, and then stops for want of CANN's `bisheng`. Nothing is run.
"""

import importlib
import itertools
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest import mock

import torch

import graft_kernels
from graft_kernels import Cache, Weights
from graft_kernels.checks import FLOATS
from graft_kernels.dispatch import TRITON_DIMS, TRITON_SPAN
from graft_kernels.layer import Heads

COMPILER = "triton-ascend==3.6.0.post4"
CHIPS = ("Ascend910B3", "Ascend910_9391")
# It takes the name `triton`, so it lives in a folder of its own, which only this script puts on the path.
HOME = Path(__file__).resolve().parents[1] / ".venv" / COMPILER.replace("==", "-")
BATCH = 256
# All that the compiler reports when only `bisheng` is missing.
LAST_STAGE = {
    "Failed to compile BiShengLIR to binary",
    "Failed to compile BiShengLIR for device",
    "External hivmc run fails, returning module before running external compiler",
}

Items = tuple[tuple[str, Any], ...]


@dataclass(frozen=True)
class Launch:
    module: str
    kernel: str
    types: Items
    constants: Items
    options: Items

    def __str__(self) -> str:
        floats = dict.fromkeys(kind[1:] for _, kind in self.types if kind.startswith(("*fp", "*bf")))
        sizes = (f"{name}={value}" for name, value in self.constants if name.isupper() and type(value) is int)
        return " ".join([self.kernel, "/".join(floats), *sizes])


def main() -> int:
    if not HOME.exists():
        install()
    sys.path.insert(0, str(HOME))
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor() as pool:
        os.environ.update(ASCEND_HOME_PATH=str(HOME / "cann"), TRITON_CACHE_DIR=cache, TRITON_INTERPRET="0")
        jobs = {(launch, chip): pool.submit(lower, launch, chip) for launch in launches() for chip in CHIPS}
        failures = 0
        for (launch, chip), job in jobs.items():
            error = job.result()
            failures += error is not None
            print(f"{'FAILED' if error else 'ok':6} {chip:14} {launch}{error or ''}", flush=True)
    print(f"{len(jobs) - failures} of {len(jobs)} lowered")
    return 1 if failures else 0


def install() -> None:
    with tempfile.TemporaryDirectory(dir=HOME.parent) as scratch:
        staged = Path(scratch, "site")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", str(staged)]
        subprocess.run([*pip, COMPILER, "pybind11"], check=True)
        # All that the compiler reads of CANN before its last stage is the version.
        toolkit = staged / "cann" / f"{os.uname().machine}-linux"
        toolkit.mkdir(parents=True)
        (toolkit / "ascend_toolkit_install.info").write_text("version=9.1.0\n")
        staged.rename(HOME)


def launches() -> list[Launch]:
    """What the kernels' own launchers ask for, given tensors that have shapes and no data."""
    from triton.runtime.jit import JITFunction, mangle_type

    found: dict[Launch, None] = {}

    def record(kernel: Any, *arguments: object, grid: object, warmup: bool, **keywords: object) -> None:
        values = dict(zip(kernel.arg_names, arguments, strict=False)) | keywords
        types, constants = {}, {}
        for parameter in kernel.params:
            value = values.pop(parameter.name)
            kind = "constexpr" if parameter.is_constexpr else mangle_type(value, not parameter.do_not_specialize)
            types[parameter.name] = kind
            if kind == "constexpr":
                constants[parameter.name] = value
        tables = (tuple(table.items()) for table in (types, constants, values))
        found[Launch(kernel.__module__, kernel.__name__, *tables)] = None

    with mock.patch.object(JITFunction, "run", record), torch.device("meta"):
        for weights, cache in layers():
            call(weights, cache)
    return list(found)


def layers() -> Iterator[tuple[Weights, Cache]]:
    """Every dtype at every head size, then Qwen's layer with each other choice that changes a tile or a branch."""
    for dtype, dim in itertools.product(FLOATS, TRITON_DIMS):
        for state_dtype in {dtype, torch.float32}:
            yield layer(Heads(16, dim, 32, dim), dtype, state_dtype)
    # The most heads of any Qwen, and fewer under tensor parallelism, down to tiles of one head.
    for keys, values in ((16, 64), (4, 12), (2, 2), (1, 3)):
        yield layer(Heads(keys, 128, values, 128))
    weights, cache = layer(Heads(16, 128, 32, 128))
    yield replace(weights, conv_bias=weights.conv[:, 0]), cache
    yield weights, replace(cache, conv=cache.conv.contiguous())
    yield weights, replace(cache, conv=cache.conv.float())


def layer(
    heads: Heads, dtype: torch.dtype = torch.bfloat16, state_dtype: torch.dtype = torch.float32
) -> tuple[Weights, Cache]:
    per_head = torch.empty(heads.values)
    conv = torch.empty(BATCH, 2 + TRITON_SPAN, heads.channels, dtype=dtype).mT
    state = torch.empty(BATCH, heads.values, heads.value_dim, heads.key_dim, dtype=state_dtype)
    return Weights(torch.empty(heads.channels, 4, dtype=dtype), per_head, per_head.to(dtype)), Cache(conv, state)


def call(weights: Weights, cache: Cache) -> None:
    qkv, gate = weights.conv.new_empty(BATCH, cache.heads.channels), weights.conv.new_empty(BATCH, cache.heads.values)
    starts, slots = torch.empty(BATCH + 1, dtype=torch.int32), torch.empty(BATCH, TRITON_SPAN, dtype=torch.int32)
    inputs, column, path = (qkv, gate, gate, weights, cache), slots[:, 0], graft_kernels.Path.TRITON
    graft_kernels.prefill(*inputs, starts=starts, slots=column, has_state=column.bool(), path=path)
    graft_kernels.decode(*inputs, slots=column, path=path)
    graft_kernels.speculate(*inputs, starts=starts, slots=slots, accepted=column, path=path)


def lower(launch: Launch, chip: str) -> str | None:
    """The compiler's complaint, if it has one before its last stage."""
    import triton
    from triton.backends.compiler import GPUTarget

    kernel = getattr(importlib.import_module(launch.module), launch.kernel)
    source = triton.compiler.ASTSource(kernel, dict(launch.types), dict(launch.constants))
    try:
        triton.compile(source, target=GPUTarget("npu", chip, 0), options=dict(launch.options))
    except Exception as error:
        return None if set(re.findall(r"\): error: (.*)", str(error))) == LAST_STAGE else str(error)
    return None


if __name__ == "__main__":
    sys.exit(main())
