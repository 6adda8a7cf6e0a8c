"""Which tokens belong to which sequence, and where each sequence keeps its state."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


def select(condition: Tensor, chosen: Tensor, otherwise: Tensor | float) -> Tensor:
    """`torch.where`, with the condition on the leading dimensions."""
    return torch.where(condition.reshape(condition.shape + (1,) * (chosen.ndim - condition.ndim)), chosen, otherwise)


@dataclass(frozen=True)
class Prompts:
    """Sequences of any lengths, of which only the final states are kept."""

    starts: Tensor
    slots: Tensor
    has_state: Tensor

    @cached_property
    def lengths(self) -> Tensor:
        return self.starts.diff()

    @cached_property
    def live(self) -> Tensor:
        return (self.slots > 0) & (self.lengths > 0)

    @cached_property
    def targets(self) -> Tensor:
        """Each sequence's slot; the null slot if it is skipped."""
        return torch.where(self.live, self.slots, 0).long()

    def initial(self, states: Tensor) -> Tensor:
        """A copy of what each sequence starts from."""
        return select(self.has_state & self.live, states[self.targets], 0)

    def owners(self, tokens: int) -> Tensor:
        """Each row's sequence. Rows past the end count as the last one's."""
        rows = torch.arange(tokens, dtype=self.starts.dtype, device=self.starts.device)
        return torch.searchsorted(self.starts[1:-1].contiguous(), rows, right=True)


@dataclass(frozen=True)
class Steps:
    """Sequences of a few tokens, with a slot for the state after each. Without `starts`, one token each."""

    slots: Tensor
    starts: Tensor | None = None
    accepted: Tensor | None = None

    @property
    def span(self) -> int:
        """The most tokens that a sequence can have."""
        return self.slots.shape[1]

    @cached_property
    def live(self) -> Tensor:
        """`[sequences, span]`: is there a token to run?"""
        if self.starts is None:
            return self.slots > 0
        return (self.sources[:, None] > 0) & (self._rows < self.starts[1:, None])

    @cached_property
    def targets(self) -> Tensor:
        """`[sequences, span]`: where each token's state goes; the null slot if there is no token."""
        return torch.where(self.live, self.slots.clamp(min=0), 0).long()

    @cached_property
    def resume(self) -> Tensor:
        """`[sequences, 1]`: the last token that was kept of the step before."""
        if self.accepted is None:
            return torch.zeros_like(self.targets)
        return (self.accepted[:, None].long() - 1).clamp(0, self.span - 1)

    @cached_property
    def sources(self) -> Tensor:
        """`[sequences]`: the slot that each sequence starts from; the null slot if it is skipped."""
        if self.starts is None:
            return self.targets[:, 0]
        runs = (self.slots[:, 0] > 0) & (self.starts.diff() > 0)
        return self.slots.gather(1, self.resume)[:, 0].clamp(min=0).where(runs, 0).long()

    def spread(self, rows: Tensor) -> Tensor:
        """`[tokens, ...]` as `[sequences * span, ...]`, with anything where there is no token."""
        return rows if self.starts is None else rows.index_select(0, self._rows_to_read)

    def collect(self, dense: Tensor, out: Tensor) -> Tensor:
        """The inverse of `spread`, into the live rows of `out`."""
        if self.starts is None:
            return out.copy_(select(self.live[:, 0], dense, out))
        with_spare_row = torch.cat([out, out[:1]])
        with_spare_row[torch.where(self.live, self._rows, len(out)).flatten()] = dense.to(out.dtype)
        return out.copy_(with_spare_row[:-1])

    @cached_property
    def _rows_to_read(self) -> Tensor:
        return torch.where(self.live, self._rows, 0).flatten()

    @cached_property
    def _rows(self) -> Tensor:
        assert self.starts is not None
        return self.starts[:-1, None] + torch.arange(self.span, device=self.starts.device)


Batch = Prompts | Steps
