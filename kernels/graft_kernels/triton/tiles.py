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
    folds: int = 1
    """How many pieces the recurrent rule lays a state's row in. Fewer threads then share each sum."""
    warps: int = 4
    stages: int = 1


class Target:
    """Ascend's choices: they fit its unified buffer, and have not been timed. Triton's interpreter takes them too."""

    most_programs = 65_535
    float32_products = "ieee"
    overlaps_launches = False
    """Whether a step's rule may start, and fetch its states, before the convolution has finished."""

    def conv_prompts(self) -> Tile:
        return Tile(rows=64, heads=2)

    def conv_steps(self, sequences: int, span: int) -> Tile:
        return Tile(rows=TRITON_SPAN, heads=4)

    def solve(self) -> Tile:
        return Tile(rows=CHUNK)

    def scan(self, states: int, dtype: torch.dtype) -> Tile:
        return Tile(rows=32)

    def recurrent(self, states: int, span: int) -> Tile:
        return Tile(rows=64)


class Hopper(Target):
    most_programs = 2**31 - 1
    float32_products = "tf32x3"
    overlaps_launches = True

    def conv_prompts(self) -> Tile:
        return Tile(rows=16, heads=2, burst=8, warps=1)

    def conv_steps(self, sequences: int, span: int) -> Tile:
        return Tile(rows=span, heads=1 if sequences <= 16 else 2, burst=min(span, 4), warps=1)

    def scan(self, states: int, dtype: torch.dtype) -> Tile:
        return Tile(rows=32) if dtype == torch.float32 else Tile(rows=64, stages=3)

    def recurrent(self, states: int, span: int) -> Tile:
        return Tile(rows=16, folds=2, warps=1)


def target(device: torch.device) -> Target:
    return Hopper() if device.type == "cuda" else Target()
