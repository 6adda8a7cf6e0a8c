# mypy: disable-error-code="no-untyped-def"
"""Launching a kernel, and finding a program's share of a ragged batch."""

from typing import Any

import triton
import triton.language as tl

from graft_kernels.triton.tiles import Target, Tile


def launch(kernel: Any, programs: int, target: Target, tile: Tile, *arguments: object, **constants: object) -> None:
    """Run `programs` programs, in as many launches as the target needs.

    A kernel is told its first program, and whether it is started early (see `order`).
    """
    options = {"OVERLAP": target.overlaps_launches} | ({"launch_pdl": True} if target.overlaps_launches else {})
    for first in range(0, programs, target.most_programs):
        grid = (min(target.most_programs, programs - first),)
        kernel[grid](first, *arguments, **constants, **options, num_warps=tile.warps, num_stages=tile.stages)


def count_blocks(tokens: int, sequences: int, rows: int) -> int:
    """Enough blocks for any split of the tokens into sequences. The host never learns the split."""
    return tokens // rows + sequences


@triton.jit
def find_block(starts, sequences, block, ROWS: tl.constexpr):
    """The sequence of a block, and the block's first position in it, which may lie past its end.

    Sequence `i` owns the blocks from `starts[i] // ROWS + i` on: the extra one a sequence covers its remainder.
    """
    sequence = _last_reached(starts, sequences, block, ROWS, 1)
    return sequence, (block - sequence - tl.load(starts + sequence).to(tl.int32) // ROWS) * ROWS


@triton.jit
def find_row(starts, sequences, row):
    """The sequence of a row, and the row's position in it, which may lie past the end of the last."""
    sequence = _last_reached(starts, sequences, row, 1, 0)
    return sequence, row - tl.load(starts + sequence).to(tl.int32)


@triton.jit
def _last_reached(starts, sequences, block, ROWS: tl.constexpr, EXTRA: tl.constexpr):
    low = block * 0
    high = low + sequences
    while high - low > 1:
        middle = (low + high) // 2
        reached = tl.load(starts + middle).to(tl.int32) // ROWS + EXTRA * middle <= block
        low = tl.where(reached, middle, low)
        high = tl.where(reached, high, middle)
    return low


@triton.jit
def extent(starts, sequence):
    """A sequence's first row, and its length."""
    start = tl.load(starts + sequence)
    return start.to(tl.int64), (tl.load(starts + sequence + 1) - start).to(tl.int32)


@triton.jit
def step_extent(starts, accepted, sequence, span):
    """The same in a step, and the token of the step before to resume from. Both are held within `span`."""
    start, length, resume = sequence.to(tl.int64), 1, 0
    if starts is not None:
        start, length = extent(starts, sequence)
        length = tl.minimum(length, span)
        resume = tl.minimum(tl.maximum(tl.load(accepted + sequence).to(tl.int32), 1), span) - 1
    return start, length, resume


@triton.jit
def is_real(slot, slot_count):
    return (slot > 0) & (slot < slot_count)
