"""`tools/lower.py` must fail what Ascend cannot run."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import lower
lower.use_compiler()

import torch
import triton
import triton.language as tl


@triton.jit
def centre(x, SIZE: tl.constexpr, PTX: tl.constexpr):
    found = tl.load(x + tl.arange(0, SIZE))
    if PTX:
        found = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [found], tl.float32, True, 1)
    tl.store(x + tl.arange(0, SIZE), found - tl.sum(found))


def verdict(programs=65_535, size=64, ptx=False):
    try:
        (launch,) = lower.launches(lambda: centre[(programs,)](torch.empty(size), size, ptx))
    except ValueError as error:
        return str(error)
    return lower.lower(launch, lower.CHIPS[0])


assert verdict() is None, verdict()
assert "ub overflow" in verdict(size=2**17), verdict(size=2**17)
assert "inline assembly" in verdict(ptx=True), verdict(ptx=True)
assert "grid of (65536,)" in verdict(programs=65_536)
"""


@pytest.mark.slow
def test_an_overflow_inline_ptx_and_a_large_grid_are_found(tmp_path, monkeypatch):
    # Ascend's compiler takes the name `triton`, so it needs a process of its own.
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2] / "tools"))
    (tmp_path / "faults.py").write_text(SCRIPT)
    run = subprocess.run([sys.executable, tmp_path / "faults.py"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
