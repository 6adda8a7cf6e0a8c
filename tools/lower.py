"""Take every Triton kernel through Ascend's compiler, at each configuration that an NPU would launch.

No NPU or CANN is needed. The compiler lowers a kernel to LLVM IR, which finds unsupported operations and overflows of
the unified buffer, and then stops for want of CANN's `bisheng`. Nothing is run. It lets two faults pass, which are
looked for here: inline PTX, and a grid that is too large.
"""

import importlib
import itertools
import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest import mock

import torch

import graft_kernels
from graft_kernels import Cache, Weights
from graft_kernels.checks import FLOATS
from graft_kernels.dispatch import TRITON_DIMS, TRITON_HEADS, TRITON_SPAN
from graft_kernels.layer import Heads

COMPILER = "triton-ascend==3.6.0.post4"
CHIPS = ("Ascend910B3", "Ascend910_9391")
# It takes the name `triton`, so it lives in a folder of its own, which only this script puts on the path.
HOME = Path(__file__).resolve().parents[1] / ".venv" / COMPILER.replace("==", "-")
QWEN = Heads(16, 128, 32, 128)
MOST_PROGRAMS = 65_535
# Large enough that no kernel's programs fit one grid.
BATCH = 2**16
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
    aligned: tuple[int, ...]
    """The arguments that the compiler is told are multiples of 16."""

    def __str__(self) -> str:
        floats = dict.fromkeys(kind[1:] for _, kind in self.types if kind.startswith(("*fp", "*bf")))
        sizes = (f"{name}={value}" for name, value in self.constants if name.isupper() and type(value) is int)
        return " ".join([self.kernel, "/".join(floats), *sizes])


def main() -> int:
    use_compiler()
    with ProcessPoolExecutor() as pool:
        jobs = {(launch, chip): pool.submit(lower, launch, chip) for launch in launches(call_all) for chip in CHIPS}
        failures = 0
        for (launch, chip), job in jobs.items():
            error = job.result()
            failures += error is not None
            print(f"{'FAILED' if error else 'ok':6} {chip:14} {launch}", *filter(None, [error]), sep="\n", flush=True)
    print(f"{len(jobs) - failures} of {len(jobs)} lowered")
    return 1 if failures else 0


def use_compiler() -> None:
    if not HOME.exists():
        install()
    sys.path.insert(0, str(HOME))
    os.environ.update(ASCEND_HOME_PATH=str(HOME / "cann"), TRITON_INTERPRET="0")


def install() -> None:
    HOME.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=HOME.parent) as scratch:
        staged = Path(scratch, "site")
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", str(staged)]
        subprocess.run([*pip, COMPILER, "pybind11"], check=True)
        # All that the compiler reads of CANN before its last stage is the version.
        toolkit = staged / "cann" / f"{os.uname().machine}-linux"
        toolkit.mkdir(parents=True)
        (toolkit / "ascend_toolkit_install.info").write_text("version=9.1.0\n")
        staged.rename(HOME)


def launches(work: Callable[[], None]) -> list[Launch]:
    """What `work` asks Triton to launch, given tensors that have shapes and no data."""
    from triton.runtime.jit import JITFunction, mangle_type

    found: dict[Launch, None] = {}

    def record(kernel: Any, *arguments: object, grid: tuple[int, ...], warmup: bool, **keywords: object) -> None:
        if math.prod(grid) > MOST_PROGRAMS:
            raise ValueError(f"{kernel.__name__} has a grid of {grid}, but Ascend runs {MOST_PROGRAMS} programs")
        values = dict(zip(kernel.arg_names, arguments, strict=False)) | keywords
        types, constants, aligned = {}, {}, []
        for parameter in kernel.params:
            value = values.pop(parameter.name)
            kind = "constexpr" if parameter.is_constexpr else mangle_type(value, not parameter.do_not_specialize)
            types[parameter.name] = kind
            if kind == "constexpr":
                constants[parameter.name] = value
            elif not parameter.do_not_specialize and (kind[0] == "*" or (isinstance(value, int) and value % 16 == 0)):
                aligned.append(parameter.num)
        signature = tuple(types.items()), tuple(constants.items()), tuple(values.items()), tuple(aligned)
        found[Launch(kernel.__module__, kernel.__name__, *signature)] = None

    with mock.patch.object(JITFunction, "run", record), torch.device("meta"):
        work()
    return list(found)


def call_all() -> None:
    for weights, cache in layers():
        call(weights, cache, torch.int32)
    call(*layer(QWEN), torch.int64)


def layers() -> Iterator[tuple[Weights, Cache]]:
    """Every dtype at every head size, then Qwen's layer with each other choice that changes a tile or a branch."""
    for dtype, dim in itertools.product(FLOATS, TRITON_DIMS):
        for state_dtype in {dtype, torch.float32}:
            yield layer(Heads(16, dim, 32, dim), dtype, state_dtype)
    # From the most heads that the dispatcher allows, through Qwen's under tensor parallelism, to tiles of one head.
    for keys, values in ((16, TRITON_HEADS), (16, 48), (4, 12), (2, 2), (1, 3)):
        yield layer(Heads(keys, 128, values, 128))
    weights, cache = layer(QWEN)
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


def call(weights: Weights, cache: Cache, index: torch.dtype) -> None:
    qkv, gate = weights.conv.new_empty(BATCH, cache.heads.channels), weights.conv.new_empty(BATCH, cache.heads.values)
    starts, slots = torch.empty(BATCH + 1, dtype=index), torch.empty(BATCH, TRITON_SPAN, dtype=index)
    inputs, column, path = (qkv, gate, gate, weights, cache), slots[:, 0], graft_kernels.Path.TRITON
    graft_kernels.prefill(*inputs, starts=starts, slots=column, has_state=column.bool(), path=path)
    graft_kernels.decode(*inputs, slots=column, path=path)
    graft_kernels.speculate(*inputs, starts=starts, slots=slots, accepted=column, path=path)


def lower(launch: Launch, chip: str) -> str | None:
    """The compiler's complaint, if it has one before its last stage."""
    import triton
    from triton.backends.compiler import GPUTarget

    kernel = getattr(importlib.import_module(launch.module), launch.kernel)
    hints = {(argument,): [["tt.divisibility", 16]] for argument in launch.aligned}
    source = triton.compiler.ASTSource(kernel, dict(launch.types), dict(launch.constants), hints)
    with tempfile.TemporaryDirectory() as stages:
        os.environ["TRITON_CACHE_DIR"] = stages
        try:
            triton.compile(source, target=GPUTarget("npu", chip, 0), options=dict(launch.options))
        except Exception as error:
            if set(re.findall(r"\): error: (.*)", str(error))) != LAST_STAGE:
                return str(error)
        (first_stage,) = Path(stages).rglob("*.ttir")
        return "inline assembly cannot run on Ascend" if "inline_asm" in first_stage.read_text() else None


if __name__ == "__main__":
    sys.exit(main())
