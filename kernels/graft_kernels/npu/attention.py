"""Causal attention over a paged cache. Nothing here waits for the device, or loops over sequences.

The cache is `[blocks, 2, BLOCK_SIZE, kv_heads, head_size]`: a block holds its keys, then its values, so that it is
one run of memory that other layers can also use. Ascend wants the keys in one contiguous tensor and the values in
another. Seen as half-blocks, the cache is both: block `n` has its keys at `2n` in the view that starts at the first
half-block, and its values at `2n` in the view that starts at the second.
"""

import functools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graft_kernels import npu
from graft_kernels.npu import dense_attention

BLOCK_SIZE = 128
MOST_CACHE_ELEMENTS = 2**31 - 1


@dataclass(frozen=True)
class Batch:
    """The sequences of one step. What is derived from it is computed once, for all layers."""

    starts: NDArray[np.int32]
    """`[sequences + 1]`: where each sequence's new tokens start."""
    lengths: Tensor
    """`[sequences]`: all the tokens of each, the new ones included."""
    bounds: NDArray[np.int32]
    """`lengths` as the host knows them."""
    block_table: Tensor
    slots: Tensor
    """`[tokens]`: where each new token goes; negative for padding."""
    unsure: int = 0
    """With this many new tokens or fewer, a bound may be too high: only the device knows which drafts were kept."""

    @cached_property
    def half_block_slots(self) -> Tensor:
        """Padding goes to the null block, as the operator takes no negative slot."""
        slots = self.slots.clamp(min=0)
        return slots + slots // BLOCK_SIZE * BLOCK_SIZE

    @cached_property
    def groups(self) -> list["Group"]:
        """Sequences with about as many new tokens, so that padding at most doubles the work."""
        return self._split(0)

    @cached_property
    def dense_groups(self) -> list["Group"]:
        """The fallback also pads the keys."""
        return self._split(_magnitude(self.bounds // 256 + 1))

    def _split(self, further: NDArray[np.int32] | int) -> list["Group"]:
        queries = np.diff(self.starts)
        kinds = np.where(queries <= self.unsure, 0, _magnitude(queries) + 1) + 64 * further
        return [Group(self, np.flatnonzero((kinds == kind) & (queries > 0))) for kind in np.unique(kinds[queries > 0])]


@dataclass(frozen=True)
class Group:
    """Some of a batch's sequences, as a rectangle of `[sequences, span]` queries."""

    batch: Batch
    rows: NDArray[np.intp]

    @cached_property
    def queries(self) -> list[int]:
        return list(np.diff(self.batch.starts)[self.rows].tolist())

    @cached_property
    def bounds(self) -> list[int]:
        return list(self.batch.bounds[self.rows].clip(1, self.batch.block_table.shape[1] * BLOCK_SIZE).tolist())

    @cached_property
    def span(self) -> int:
        return max(self.queries)

    @cached_property
    def lengths(self) -> Tensor:
        return self._own(self.batch.lengths)

    @cached_property
    def block_table(self) -> Tensor:
        return self._own(self.batch.block_table[:, : -(-max(self.bounds) // BLOCK_SIZE)]) * 2

    @cached_property
    def masking(self) -> tuple[int, Tensor | None]:
        """The operator's `sparse_mode`, and its mask of what is hidden."""
        if self.span <= self.batch.unsure:
            return 0, ~self._visible(self.block_table.shape[1] * BLOCK_SIZE)
        return (0, None) if self.span == 1 else (3, _causal_mask(self.lengths.device))

    @cached_property
    def gathering(self) -> tuple[Tensor, Tensor]:
        """The fallback's slots, and its mask of what is visible."""
        width = max(self.bounds)
        slots = dense_attention.slots(self.block_table, self.lengths.clamp(max=width), BLOCK_SIZE, width)
        return slots, self._visible(width)

    def within(self, blocks: int) -> list["Group"]:
        """Parts that each read at most so many blocks. The operator counts a shared prefix once for each sequence."""
        if self._blocks <= blocks or len(self.rows) == 1:
            return [self]
        return [part for half in self._halves for part in half.within(blocks)]

    def spread(self, tokens: Tensor) -> Tensor:
        taken = tokens[self._run].contiguous() if self._run else tokens[self._padded[0]]
        return taken.view(len(self.rows), self.span, *tokens.shape[1:])

    def collect(self, rectangle: Tensor, tokens: Tensor) -> None:
        if self._run:
            tokens[self._run].view_as(rectangle).copy_(rectangle)
        else:
            places, real = self._padded
            tokens[places[real]] = rectangle.flatten(0, 1)[real]

    @cached_property
    def _blocks(self) -> int:
        return int(np.ceil(np.array(self.bounds) / BLOCK_SIZE).sum())

    @cached_property
    def _halves(self) -> list["Group"]:
        return [Group(self.batch, rows) for rows in np.array_split(self.rows, 2)]

    @cached_property
    def _run(self) -> slice | None:
        """The group's tokens, if they already lie as a rectangle."""
        first, end = self.batch.starts[[self.rows[0], self.rows[-1] + 1]].tolist()
        return slice(first, end) if end - first == sum(self.queries) == len(self.rows) * self.span else None

    @cached_property
    def _padded(self) -> tuple[Tensor, Tensor]:
        """The token of each cell of the rectangle, and the cells that are not padding."""
        places = self.batch.starts[self.rows, None] + np.arange(self.span)
        ends = self.batch.starts[self.rows + 1, None]
        return self._upload(np.minimum(places, ends - 1).ravel()), self._upload(np.flatnonzero(places < ends))

    def _visible(self, width: int) -> Tensor:
        return dense_attention.causal(self._upload(np.array(self.queries)), self.lengths, self.span, width)

    def _own(self, per_sequence: Tensor) -> Tensor:
        first, last = self.rows[[0, -1]].tolist()
        return (
            per_sequence[first : last + 1] if last - first < len(self.rows) else per_sequence[self._upload(self.rows)]
        )

    def _upload(self, array: NDArray[np.intp]) -> Tensor:
        tensor, device = torch.from_numpy(array), self.batch.lengths.device
        return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def paged_attention(
    query: Tensor, key: Tensor, value: Tensor, cache: Tensor, batch: Batch, scale: float, out: Tensor
) -> None:
    """Write the new keys and values, and attend. All but the cache are `[tokens, heads, head_size]`."""
    operators, halves, tokens = npu.operators(), cache.flatten(0, 1), len(batch.slots)
    keys, values = halves[:-1], halves[1:]
    operators.npu_scatter_pa_kv_cache(
        key[:tokens].contiguous(), value[:tokens].contiguous(), keys, values, batch.half_block_slots, cache_mode="Norm"
    )
    if not _operator_takes(query, keys, batch):
        for group in batch.dense_groups:
            group.collect(dense_attention.attend(group.spread(query), keys, values, *group.gathering, scale), out)
        return
    for group in (part for whole in batch.groups for part in whole.within(len(keys))):
        sparse_mode, mask = group.masking
        attended, _ = operators.npu_fused_infer_attention_score(
            group.spread(query),
            keys.flatten(2),
            values.flatten(2),
            atten_mask=mask,
            actual_seq_lengths=group.queries,
            actual_seq_lengths_kv=group.bounds,
            block_table=group.block_table,
            num_heads=query.shape[1],
            scale=scale,
            input_layout="BSND",
            num_key_value_heads=key.shape[1],
            sparse_mode=sparse_mode,
            block_size=BLOCK_SIZE,
        )
        group.collect(attended, out)


def _operator_takes(query: Tensor, keys: Tensor, batch: Batch) -> bool:
    _, heads, size = query.shape
    fits = size % 16 == 0 and size <= 512 and heads * size < 65535 and heads <= min(256, 64 * keys.shape[2])
    reaches = keys.numel() <= MOST_CACHE_ELEMENTS and int(batch.bounds.max()) <= 262144
    return fits and reaches and query.dtype != torch.float32


def _magnitude(counts: NDArray[np.int32]) -> NDArray[np.int32]:
    """0 for 1, 1 for 2, 2 for 3 and 4, 3 for 5 to 8, and so on."""
    return np.frexp(counts - 1)[1]


@functools.cache
def _causal_mask(device: torch.device) -> Tensor:
    """The operator tiles a causal mask of any size from this one."""
    return torch.ones(2048, 2048, dtype=torch.bool, device=device).triu(1)
