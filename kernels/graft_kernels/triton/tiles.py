"""How each target divides the work."""

from dataclasses import dataclass

import torch

from graft_kernels.dispatch import TRITON_SPAN

CHUNK = 64


@dataclass(frozen=True)
class Tile:
    """One program's share, and how it is compiled."""

    rows: int
    """Tokens in the convolution; rows of a state in the delta rule."""
    heads: int = 1
    """The most heads that the convolution takes together."""
    burst: int = 1
    """How many tokens the convolution asks for before it uses the first."""
    band: int = 1
    """How many of its rows the recurrent rule updates at a time."""
    folds: int = 1
    """How many pieces the recurrent rule lays a state's row in. Fewer threads then share each sum."""
    warps: int = 4
    stages: int = 1


class Target:
    """Ascend's choices: they fit its unified buffer, and have not been timed. Triton's interpreter takes them too."""

    most_programs = 65_535
    float32_products = "ieee"
    overlaps_launches = False
    """Whether a step's kernels may start before the one ahead has finished, and wait for it themselves."""

    def conv_prompts(self) -> Tile:
        return Tile(rows=64, heads=2)

    def conv_steps(self, sequences: int, span: int) -> Tile:
        return Tile(rows=TRITON_SPAN, heads=4)

    def scan(self, dtype: torch.dtype) -> Tile:
        return Tile(rows=32)

    def recurrent(self, span: int) -> Tile:
        return Tile(rows=64, band=32)


class Hopper(Target):
    """Tuned on an H200, with Triton 3.6."""

    most_programs = 2**31 - 1
    float32_products = "tf32x3"
    overlaps_launches = True

    def conv_prompts(self) -> Tile:
        return Tile(rows=16, heads=2, burst=8, warps=1)

    def conv_steps(self, sequences: int, span: int) -> Tile:
        # One head a program answers soonest; a large batch would have too many such programs.
        heads, warps = (1, 1) if sequences <= 32 else (8, 4)
        return Tile(rows=span, heads=heads, burst=min(span, 4), warps=warps)

    def scan(self, dtype: torch.dtype) -> Tile:
        return Tile(rows=32) if dtype == torch.float32 else Tile(rows=64, stages=3)

    def recurrent(self, span: int) -> Tile:
        return Tile(rows=8, band=8, warps=1) if span == 1 else Tile(rows=16, band=4, folds=2, warps=1)


def target(device: torch.device) -> Target:
    return Hopper() if device.type == "cuda" else Target()
