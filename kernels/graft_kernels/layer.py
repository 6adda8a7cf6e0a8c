"""What a gated delta layer holds, and what passes from its convolution to its delta rule."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from torch import Tensor

NORM_EPSILON = 1e-6


@dataclass(frozen=True)
class Weights:
    """A layer's parameters, each in any floating dtype."""

    conv: Tensor
    """`[channels, width]`."""
    A_log: Tensor
    """`[value_heads]`."""
    dt_bias: Tensor
    """`[value_heads]`."""
    conv_bias: Tensor | None = None
    """`[channels]`."""
    beta_scale: float = 1.0
    """2 in models that allow negative eigenvalues."""

    @property
    def width(self) -> int:
        return self.conv.shape[1]


@dataclass(frozen=True)
class Cache:
    """A layer's states, in vLLM's layout. Each keeps its own dtype, and may be a strided view of a larger buffer."""

    conv: Tensor
    """`[slots, channels, columns]`: the last inputs, oldest first. Transpose vLLM's default (SD) cache to get it."""
    state: Tensor
    """`[slots, value_heads, value_dim, key_dim]`."""

    @cached_property
    def heads(self) -> "Heads":
        _, value_heads, value_dim, key_dim = self.state.shape
        return Heads((self.conv.shape[1] - value_heads * value_dim) // (2 * key_dim), key_dim, value_heads, value_dim)


class Heads(NamedTuple):
    """How the channels divide. Each key head serves a group of neighbouring value heads."""

    keys: int
    key_dim: int
    values: int
    value_dim: int

    @property
    def group(self) -> int:
        return self.values // self.keys

    @property
    def channels(self) -> int:
        return 2 * self.keys * self.key_dim + self.values * self.value_dim

    @property
    def scale(self) -> float:
        return float(self.key_dim**-0.5)


class Tokens(NamedTuple):
    """The delta rule's inputs. The rows of skipped sequences may hold anything."""

    q: Tensor
    """`[tokens, key_heads, key_dim]`, normalised and not yet scaled."""
    k: Tensor
    """`[tokens, key_heads, key_dim]`, normalised."""
    v: Tensor
    """`[tokens, value_heads, value_dim]`."""
    g: Tensor
    """`[tokens, value_heads]`, float32: the logarithm of the decay."""
    beta: Tensor
    """`[tokens, value_heads]`, float32."""


@contextmanager
def null_slot_kept(states: Tensor) -> Iterator[None]:
    """Let skipped sequences write to slot 0, and put it back. Filtering them out would make the host wait."""
    kept = states[0].clone()
    yield
    states[0] = kept
