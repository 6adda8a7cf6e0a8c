# mypy: disable-error-code="no-untyped-def, assignment"
"""The gated delta rule, a token at a time: a state is read once, and written once for each token."""

import triton
import triton.language as tl
from torch import Tensor

from graft_kernels.batch import Steps
from graft_kernels.layer import Cache, Tokens
from graft_kernels.triton import tiles
from graft_kernels.triton.grid import is_real, launch, step_extent
from graft_kernels.triton.order import await_earlier, fence


def recurrent_rule(tokens: Tokens, cache: Cache, batch: Steps, out: Tensor) -> None:
    heads, target = cache.heads, tiles.target(out.device)
    all_rows = batch.slots.shape[0] * heads.values * heads.value_dim
    tile = target.recurrent(all_rows, heads.key_dim * cache.state.itemsize, batch.span)
    rows = min(tile.rows, heads.value_dim)
    launch(
        _recur, all_rows // rows, target, tile,
        *tokens, out, cache.state, cache.state.shape[0], cache.state.stride(0),
        batch.starts, batch.slots, *batch.slots.stride(), batch.accepted, batch.span,
        KEYS=heads.keys, VALUES=heads.values, DIM=heads.key_dim, SCALE=heads.scale, ROWS=rows,
        EARLY=min(tile.early, rows), BAND=tile.band, FOLDS=tile.folds, FENCED=target.warp is not None,
    )  # fmt: skip


@triton.jit(do_not_specialize=["first_program", "slot_count", "slot_stride", "span"])
def _recur(
    first_program,
    q, k, v, g, beta, out, cache, slot_count, cache_slot,
    starts, slots, slot_stride, slot_column, accepted, span,
    KEYS: tl.constexpr, VALUES: tl.constexpr, DIM: tl.constexpr, SCALE: tl.constexpr,
    ROWS: tl.constexpr, EARLY: tl.constexpr, BAND: tl.constexpr, FOLDS: tl.constexpr, FENCED: tl.constexpr,
    OVERLAP: tl.constexpr,
):  # fmt: skip
    """A program takes `ROWS` rows of one head's state through a sequence's tokens, `BAND` rows at a time.

    Tiles are `[row, fold, dim]`.
    """
    program = first_program + tl.program_id(0)
    part, head, sequence = program % (DIM // ROWS), program // (DIM // ROWS) % VALUES, program // (DIM // ROWS * VALUES)
    start, length, resume = step_extent(starts, accepted, sequence, span)
    slots += sequence * slot_stride
    source = tl.load(slots + resume * slot_column).to(tl.int64)
    if ~((length > 0) & is_real(tl.load(slots), slot_count) & is_real(source, slot_count)):
        await_earlier(OVERLAP)
        return

    value = head * DIM + part * ROWS + tl.arange(0, BAND)[:, None, None]
    dim = tl.arange(0, FOLDS)[None, :, None] * (DIM // FOLDS) + tl.arange(0, DIM // FOLDS)[None, None, :]
    # In a band's shape, q and k get its layout, and never pass between threads.
    key = tl.broadcast_to(head // (VALUES // KEYS) * DIM + dim, (BAND, FOLDS, DIM // FOLDS))
    states = cache + value * DIM + dim
    sources = (q + key, k + key, v + value, g + head, beta + head)

    # Loads return in order. The first rows are on their way while the convolution finishes; the rest follow the
    # token, and so arrive while those are updated.
    stored = _bands(states + source * cache_slot, DIM, EARLY, BAND)
    await_earlier(OVERLAP)
    upcoming, next_slot = _token(sources, start, KEYS, VALUES, DIM, ROWS, BAND), tl.load(slots)
    stored += _bands(states + source * cache_slot + EARLY * DIM, DIM, ROWS - EARLY, BAND)
    if FENCED:
        fence(program)
    bands = [rows.to(tl.float32) for rows in stored]

    band = tl.arange(0, ROWS // BAND)[:, None]
    out += start * (VALUES * DIM) + band * BAND + value.reshape(1, BAND)
    for token in range(length):
        this_q, this_k, this_v, log_decay, strength = upcoming
        slot, following = next_slot.to(tl.int64), tl.minimum(token + 1, length - 1)
        # Each token is asked for a turn early, or its loads would queue behind the stores of the one before.
        upcoming = _token(sources, start + following, KEYS, VALUES, DIM, ROWS, BAND)
        next_slot = tl.load(slots + following * slot_column)
        updated, reads = (), tl.zeros(out.shape, tl.float32)
        for i in tl.static_range(ROWS // BAND):
            # The loads above stay ahead of the first band. In decode, each band that is stored frees its registers.
            if FENCED and (i > 0 if starts is None else i == 0):
                fence(program)
            state = bands[i] * tl.exp(log_decay)
            state += strength * (this_v[i] - _row_sums(state * this_k)) * this_k
            tl.store(states + slot * cache_slot + i * BAND * DIM, state, is_real(slot, slot_count))
            reads = tl.where(band == i, _row_sums(state * this_q).reshape(1, BAND), reads)
            updated += (state,)
        tl.store(out + token * (VALUES * DIM), SCALE * reads)
        bands = updated


@triton.jit
def _token(
    sources, row, KEYS: tl.constexpr, VALUES: tl.constexpr, DIM: tl.constexpr, ROWS: tl.constexpr, BAND: tl.constexpr
):
    q, k, v, g, beta = sources
    place, gate = row * ((2 * KEYS + VALUES) * DIM), row * VALUES
    return (
        tl.load(q + place),
        tl.load(k + place),
        _bands(v + place, 1, ROWS, BAND),
        tl.load(g + gate),
        tl.load(beta + gate),
    )


@triton.jit
def _bands(first, row_stride, ROWS: tl.constexpr, BAND: tl.constexpr):
    found = ()
    for i in tl.static_range(ROWS // BAND):
        found += (tl.load(first + i * BAND * row_stride),)
    return found


@triton.jit
def _row_sums(folded):
    return tl.sum(tl.sum(folded, 1, keep_dims=True), 2, keep_dims=True)
