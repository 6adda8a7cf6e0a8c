"""How each target divides the work."""

from dataclasses import dataclass

import torch

from graft_kernels.dispatch import TRITON_SPAN

CHUNK = 64


@dataclass(frozen=True)
class Tile:
    rows: int
    """Tokens in the convolution; rows of a state in the delta rule."""
    heads: int = 1
    warps: int = 4
    stages: int = 1


class Target:
    """Ascend's choices, each the largest that fits its unified buffer. Triton's interpreter takes them too."""

    most_programs = 65_535
    float32_products = "ieee"
    overlaps_launches = False

    def conv_prompts(self) -> Tile:
        return Tile(rows=64, heads=4)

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
        return Tile(rows=32, heads=8, stages=4)

    def conv_steps(self, sequences: int, span: int) -> Tile:
        return Tile(rows=span, heads=2, warps=1)

    def scan(self, states: int, dtype: torch.dtype) -> Tile:
        return Tile(rows=64, stages=1 if dtype == torch.float32 else 3)

    def recurrent(self, states: int, span: int) -> Tile:
        return Tile(rows=32, heads=2, warps=2)


def target(device: torch.device) -> Target:
    return Hopper() if device.type == "cuda" else Target()
