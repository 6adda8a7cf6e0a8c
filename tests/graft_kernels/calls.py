"""Seeded calls of `prefill`, `decode` and `speculate`, laid out as vLLM lays them out."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

import graft_kernels
from graft_kernels import Cache, Weights
from graft_kernels.layer import Heads


@dataclass(frozen=True)
class Call:
    function: Callable
    qkv: torch.Tensor
    a: torch.Tensor
    b: torch.Tensor
    weights: Weights
    cache: Cache
    indices: dict

    def __call__(self, **options):
        return self.function(self.qkv, self.a, self.b, self.weights, self.cache, **self.indices, **options)

    def copy(self):
        """The same call on a cache of its own."""
        return replace(self, cache=Cache(self.cache.conv.clone(), self.cache.state.clone()))


@dataclass(frozen=True)
class Layer:
    heads: Heads = Heads(keys=1, key_dim=32, values=2, value_dim=32)  # noqa: RUF009
    dtype: torch.dtype = torch.float32
    state_dtype: torch.dtype = torch.float32
    width: int = 4
    bias: bool = False
    beta_scale: float = 1.0
    decay: float = 0.1
    """About how much of its logarithm a state loses with each token."""
    strided: bool = False
    """Tokens are slices of wider projections, and both caches share pages, with the convolution's columns first."""
    device: str = "cpu"
    seed: int = 0

    def prefill(self, lengths, *, slots=None, has_state=None, spare_rows=0):
        slots = self._shuffled(len(lengths)) if slots is None else slots
        has_state = [True] * len(lengths) if has_state is None else has_state
        indices = {"starts": _starts(lengths), "slots": slots, "has_state": has_state}
        return self._call(graft_kernels.prefill, sum(lengths) + spare_rows, 1, indices)

    def decode(self, sequences, *, slots=None):
        slots = self._shuffled(sequences) if slots is None else slots
        return self._call(graft_kernels.decode, sequences, 1, {"slots": slots})

    def speculate(self, lengths, span, *, slots=None, accepted=None, spare_rows=0):
        count = len(lengths)
        slots = torch.tensor(self._shuffled(count * span)).view(count, span).tolist() if slots is None else slots
        accepted = [1 + i % span for i in range(count)] if accepted is None else accepted
        indices = {"starts": _starts(lengths), "slots": slots, "accepted": accepted}
        return self._call(graft_kernels.speculate, sum(lengths) + spare_rows, span, indices)

    def _shuffled(self, count):
        return (1 + torch.randperm(count, generator=torch.Generator().manual_seed(self.seed))).tolist()

    def _call(self, function, tokens, span, indices):
        generator = torch.Generator(self.device).manual_seed(self.seed)

        def normal(*shape, dtype=self.dtype, scale=1.0):
            return torch.randn(*shape, generator=generator, device=self.device).mul_(scale).to(dtype)

        heads, channels, columns = self.heads, self.heads.channels, self.width - 2 + span
        weights = Weights(
            conv=normal(channels, self.width, scale=0.5),
            A_log=normal(heads.values, dtype=torch.float32, scale=0.5) + torch.tensor(self.decay).log(),
            dt_bias=normal(heads.values),
            conv_bias=normal(channels) if self.bias else None,
            beta_scale=self.beta_scale,
        )
        slots = max(torch.tensor(indices["slots"]).max().item(), 0) + 2
        state_shape = (heads.values, heads.value_dim, heads.key_dim)
        if self.strided:
            qkv = normal(tokens, channels + heads.values * heads.value_dim)[:, :channels]
            b, a = normal(tokens, 2 * heads.values).chunk(2, dim=1)
            conv = normal(slots, 2, columns, channels)[:, 0].mT
            state = normal(slots, 2, *state_shape, dtype=self.state_dtype, scale=0.3)[:, 1]
        else:
            qkv, a, b = normal(tokens, channels), normal(tokens, heads.values), normal(tokens, heads.values)
            conv = normal(slots, channels, columns)
            state = normal(slots, *state_shape, dtype=self.state_dtype, scale=0.3)
        indices = {name: self._index(name, values) for name, values in indices.items()}
        return Call(function, qkv, a, b, weights, Cache(conv, state), indices)

    def _index(self, name, values):
        index = torch.tensor(values, dtype=torch.bool if name == "has_state" else torch.int32, device=self.device)
        # vLLM passes a column of its block table.
        return torch.stack([index, index], dim=1)[:, 0] if self.strided and name == "slots" else index


def _starts(lengths):
    return [0, *itertools.accumulate(lengths)]
