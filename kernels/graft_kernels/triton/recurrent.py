# mypy: disable-error-code="no-untyped-def"
"""The gated delta rule, a token at a time: a state is read once, and written once for each token."""

import triton
import triton.language as tl
from torch import Tensor

from graft_kernels.batch import Steps
from graft_kernels.layer import Cache, Tokens
from graft_kernels.triton import tiles
from graft_kernels.triton.grid import is_real, launch, step_extent


def recurrent_rule(tokens: Tokens, cache: Cache, batch: Steps, out: Tensor) -> None:
    heads, target = cache.heads, tiles.target(out.device)
    states = batch.slots.shape[0] * heads.values
    tile = target.recurrent(states, batch.span)
    rows = min(tile.rows, heads.value_dim)
    options = {"launch_pdl": True} if target.overlaps_launches else {}
    launch(
        _recur, states * heads.value_dim // rows, target, tile,
        *tokens, out, cache.state, cache.state.shape[0], cache.state.stride(0),
        batch.starts, batch.slots, *batch.slots.stride(), batch.accepted, batch.span,
        KEYS=heads.keys, VALUES=heads.values, DIM=heads.key_dim, SCALE=heads.scale, ROWS=rows,
        FOLDS=tile.folds, STAGES=tile.stages, OVERLAP=target.overlaps_launches, **options,
    )  # fmt: skip


@triton.jit(do_not_specialize=["first_program", "slot_count", "slot_stride", "span"])
def _recur(
    first_program,
    q, k, v, g, beta, out, cache, slot_count, cache_slot,
    starts, slots, slot_stride, slot_column, accepted, span,
    KEYS: tl.constexpr, VALUES: tl.constexpr, DIM: tl.constexpr, SCALE: tl.constexpr,
    ROWS: tl.constexpr, FOLDS: tl.constexpr, STAGES: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """A program takes `ROWS` rows of one head's state through a sequence's tokens. Tiles are `[row, fold, dim]`."""
    CHANNELS: tl.constexpr = (2 * KEYS + VALUES) * DIM
    program = first_program + tl.program_id(0)
    part, head, sequence = program % (DIM // ROWS), program // (DIM // ROWS) % VALUES, program // (DIM // ROWS * VALUES)
    start, length, resume = step_extent(starts, accepted, sequence, span)
    slots += sequence * slot_stride
    source = tl.load(slots + resume * slot_column).to(tl.int64)
    if ~((length > 0) & is_real(tl.load(slots), slot_count) & is_real(source, slot_count)):
        return

    value = head * DIM + part * ROWS + tl.arange(0, ROWS)[:, None, None]
    dim = tl.arange(0, FOLDS)[None, :, None] * (DIM // FOLDS) + tl.arange(0, DIM // FOLDS)[None, None, :]
    # In the state's shape, q and k get the state's layout, and never pass between threads.
    key = tl.broadcast_to(head // (VALUES // KEYS) * DIM + dim, (ROWS, FOLDS, DIM // FOLDS))
    states = cache + value * DIM + dim
    state = tl.load(states + source * cache_slot)
    if OVERLAP:
        # The state is already on its way while the convolution finishes.
        tl.extra.cuda.gdc_wait()
    state = state.to(tl.float32)
    for token in tl.range(length, num_stages=STAGES):
        row = start + token
        this_q, this_k = tl.load(q + row * CHANNELS + key), tl.load(k + row * CHANNELS + key)
        this_v = tl.load(v + row * CHANNELS + value)
        decay, strength = tl.exp(tl.load(g + row * VALUES + head)), tl.load(beta + row * VALUES + head)
        slot = tl.load(slots + token * slot_column).to(tl.int64)
        state *= decay
        state += strength * (this_v - _row_sums(state * this_k)) * this_k
        if is_real(slot, slot_count):
            tl.store(states + slot * cache_slot, state)
        tl.store(out + row * (VALUES * DIM) + value, SCALE * _row_sums(state * this_q))


@triton.jit
def _row_sums(folded):
    return tl.sum(tl.sum(folded, 1, keep_dims=True), 2, keep_dims=True)
