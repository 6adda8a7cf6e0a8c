"""How each target divides the work."""

import functools
import math
from dataclasses import dataclass

import torch

from graft_kernels.dispatch import TRITON_SPAN

CHUNK = 64
KIB = 1024


@dataclass(frozen=True)
class Tile:
    """One program's share, and how it is compiled."""

    rows: int
    """Tokens in the convolution; rows of a state in the delta rule."""
    heads: int = 1
    """The most heads that the convolution takes together."""
    burst: int = 1
    """How many tokens the convolution asks for before it uses the first."""
    early: int = 0
    """How many of its rows the recurrent rule asks for before the first token."""
    band: int = 1
    """How many of them it updates at a time."""
    folds: int = 1
    """How many pieces it lays a row in. Fewer threads then share each sum."""
    warps: int = 4
    stages: int = 1


class Target:
    """Ascend's choices: they fit its unified buffer, and have not been timed. Triton's interpreter takes them too."""

    most_programs = 65_535
    float32_products = "ieee"
    warp: int | None = None
    """The threads in a warp, where a program has threads."""
    overlaps_launches = False
    """Whether a kernel may start before the one ahead has finished, and wait for it itself."""

    def conv_prompts(self, vectors: int) -> Tile:
        """For a batch with `vectors` heads in all its tokens."""
        return Tile(rows=64, heads=2)

    def conv_steps(self, span: int) -> Tile:
        return Tile(rows=TRITON_SPAN, heads=4)

    def scan(self, dtype: torch.dtype) -> Tile:
        return Tile(rows=32)

    def segment(self, tokens: int, programs: int, dtype: torch.dtype) -> int | None:
        """The length to cut long prompts to, if any, when the scan has `programs` programs for each."""
        return None

    def recurrent(self, rows: int, row_bytes: int, span: int) -> Tile:
        """For a batch whose states have `rows` rows in all."""
        return Tile(rows=64, early=64, band=32)


class Hopper(Target):
    """Tuned on an H200, with Triton 3.6."""

    most_programs = 2**31 - 1
    float32_products = "tf32x3"
    warp = 32
    overlaps_launches = True
    processors = 132

    def conv_prompts(self, vectors: int) -> Tile:
        # A short batch takes as long as one program does.
        rows, heads = (8, 1) if vectors <= 512 * self.processors else (16, 2)
        return Tile(rows=rows, heads=heads, burst=8, warps=1)

    def conv_steps(self, span: int) -> Tile:
        rows = power_of_2(span)
        return Tile(rows=rows, heads=2, burst=min(rows, 4), warps=1)

    def scan(self, dtype: torch.dtype) -> Tile:
        return Tile(rows=32) if dtype == torch.float32 else Tile(rows=64, stages=3)

    def segment(self, tokens: int, programs: int, dtype: torch.dtype) -> int | None:
        # Cutting nearly doubles the work, and pays only if it brings four times the processors to bear. In float32
        # it takes more registers than there are.
        segments = self.processors // programs
        if segments < 4 or dtype == torch.float32:
            return None
        length = CHUNK * max(math.ceil(tokens / segments / CHUNK), 4)
        return length if tokens > 2 * length else None

    def recurrent(self, rows: int, row_bytes: int, span: int) -> Tile:
        tile = functools.partial(_warp_tile, row_bytes)
        if span > 1:
            return tile(16 * row_bytes, 16 * row_bytes, lanes=max(row_bytes // 32, 8))
        # A small batch is done soonest if all its programs run at once, so it takes the first tile for which a
        # processor has the registers. Only the smallest batches ask for everything early.
        share = rows * row_bytes / self.processors
        narrow, wide = tile(4 * KIB, 2 * KIB, lanes=8), tile(4 * KIB, 2 * KIB, lanes=16)
        # Each bound is the programs that a processor holds at once, times the bytes of one.
        if share <= 10 * 4 * KIB:
            return tile(4 * KIB, 4 * KIB, lanes=8)
        if share <= 20 * 4 * KIB:
            return narrow
        if share <= 28 * 4 * KIB and wide.folds == 1:
            return wide
        return tile(8 * KIB, 2 * KIB, lanes=8) if share <= 16 * 8 * KIB else wide


def target(device: torch.device) -> Target:
    return Hopper() if device.type == "cuda" else Target()


def power_of_2(least: int) -> int:
    """Triton's own takes microseconds on the host."""
    return 1 << (least - 1).bit_length()


@functools.cache
def _warp_tile(row_bytes: int, size: int, early: int, lanes: int) -> Tile:
    """A warp takes `size` bytes. `lanes` of its threads share a row, in pieces of 16 bytes."""
    folds = max(row_bytes // (16 * lanes), 1)
    band = 32 * 16 * folds // row_bytes
    return Tile(rows=size // row_bytes, early=early // row_bytes, band=band, folds=folds, warps=1)
