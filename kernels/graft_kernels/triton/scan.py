# mypy: disable-error-code="no-untyped-def, assignment"
"""The part of the chunked delta rule that carries the state from chunk to chunk. `solve` gives the algebra.

A long prompt with few heads would leave most of a device idle, so it is cut into segments. Whatever state enters a
segment leaves it as `state @ gain + offset`. A first launch finds these two for all segments at once; in the second,
each segment reaches its own start through those before it.

Where memory is long, a gain is nearly the identity, and rounding it would lose a weak decay altogether. Its diagonal is
therefore kept apart, in float32.
"""

import triton
import triton.language as tl
from torch import Tensor

from graft_kernels.batch import Prompts
from graft_kernels.layer import Cache, Tokens
from graft_kernels.triton import tiles
from graft_kernels.triton.grid import extent, find_row, is_real, launch
from graft_kernels.triton.order import admit_next, await_earlier
from graft_kernels.triton.solve import solve


def chunked_rule(tokens: Tokens, cache: Cache, batch: Prompts, out: Tensor) -> None:
    heads, target = cache.heads, tiles.target(out.device)
    tile, sequences = target.scan(out.dtype), batch.slots.shape[0]
    rows = min(tile.rows, heads.value_dim)
    parts = heads.values * heads.value_dim // rows
    shared = (
        tokens.q, tokens.k, tokens.v, *solve(tokens, heads, batch, target),
        cache.state, cache.state.shape[0], cache.state.stride(0),
        sequences, batch.starts, batch.slots, batch.slots.stride(0), batch.has_state,
    )  # fmt: skip
    constants = {
        "KEYS": heads.keys, "VALUES": heads.values, "DIM": heads.key_dim, "CHUNK": tiles.CHUNK, "ROWS": rows,
        "STAGES": tile.stages, "PRODUCTS": target.float32_products,
    }  # fmt: skip
    cuts, summaries = 0, (None, None, None, None)
    if segment := target.segment(len(out), parts, out.dtype):
        cuts = triton.cdiv(len(out), segment)
        shape = (cuts, *cache.state.shape[1:])
        summaries = (out.new_empty(shape), tokens.g.new_empty(shape[:-1]), *tokens.g.new_empty(2, *shape))
        launch(_summarise, cuts * 2 * parts, target, tile, *shared, segment, *summaries, **constants)
    launch(
        _scan, (cuts + sequences) * parts, target, tile,
        *shared, segment, *summaries, cuts, out, SCALE=heads.scale, **constants,
    )  # fmt: skip


@triton.jit(do_not_specialize=["first_program", "slot_count", "sequences", "slot_stride", "cuts"])
def _scan(
    first_program,
    q, k, v, to_output, to_state, decays, cache, slot_count, cache_slot,
    sequences, starts, slots, slot_stride, has_state, segment, gains, diagonals, offsets, initial, cuts, out,
    KEYS: tl.constexpr, VALUES: tl.constexpr, DIM: tl.constexpr, SCALE: tl.constexpr, CHUNK: tl.constexpr,
    ROWS: tl.constexpr, STAGES: tl.constexpr, PRODUCTS: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """A program takes `ROWS` rows of one head's state through a sequence, or through one segment of it.

    The first `cuts` blocks of programs each take the segment after one that was summarised. The rest each start a
    sequence.
    """
    PARTS: tl.constexpr = VALUES * DIM // ROWS
    program = first_program + tl.program_id(0)
    block, part = program // PARTS, program % PARTS
    sequence, first = block - cuts, tl.zeros_like(block)
    if segment is not None:  # noqa: SIM102
        if block < cuts:
            sequence, first = _find_segment(starts, sequences, block, segment)
            first += segment
    start, length = extent(starts, sequence)
    slot = tl.load(slots + sequence * slot_stride).to(tl.int64)
    stop = length
    if segment is not None:
        # A sequence that is not cut is left whole to the block that starts it.
        uncut_stop = tl.where(first == 0, length, 0)
        stop = tl.where(_is_cut(length, segment), tl.minimum(first + segment, length), uncut_stop)
    if ~((first < stop) & is_real(slot, slot_count)):
        await_earlier(OVERLAP)
        return

    head, value, place = _rows(part, DIM, ROWS)
    states = cache + slot * cache_slot + place
    state = _initial(states, has_state + sequence)
    await_earlier(OVERLAP)
    if segment is not None:  # noqa: SIM102
        if _is_cut(length, segment):
            earliest, dim = tl.cdiv(start, segment), tl.arange(0, DIM)
            state = tl.load(initial + earliest * (VALUES * DIM * DIM) + place)
            for cut in tl.range(earliest, earliest + first // segment, num_stages=STAGES):
                gain = tl.load(gains + (cut * VALUES + head) * (DIM * DIM) + dim[:, None] * DIM + dim[None, :])
                diagonal = tl.load(diagonals + (cut * VALUES + head) * DIM + dim[None, :])
                offset = tl.load(offsets + cut * (VALUES * DIM * DIM) + place)
                state = tl.dot(state.to(gain.dtype), gain, state * diagonal + offset, input_precision=PRODUCTS)
    state = _carry(
        state, q, k, v, to_output, to_state, decays, out, sequence, start, first, stop, head, value, True,
        KEYS, VALUES, DIM, SCALE, CHUNK, STAGES, PRODUCTS,
    )  # fmt: skip
    tl.store(states, state, stop == length)


@triton.jit(do_not_specialize=["first_program", "slot_count", "sequences", "slot_stride"])
def _summarise(
    first_program,
    q, k, v, to_output, to_state, decays, cache, slot_count, cache_slot,
    sequences, starts, slots, slot_stride, has_state, segment, gains, diagonals, offsets, initial,
    KEYS: tl.constexpr, VALUES: tl.constexpr, DIM: tl.constexpr, CHUNK: tl.constexpr,
    ROWS: tl.constexpr, STAGES: tl.constexpr, PRODUCTS: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """A segment's offset is what becomes of zeros. Its gain is what becomes of the identity, given no values."""
    PARTS: tl.constexpr = VALUES * DIM // ROWS
    admit_next(OVERLAP)
    program = first_program + tl.program_id(0)
    cut, part, is_offset = program // (2 * PARTS), program // 2 % PARTS, program % 2 == 0
    sequence, first = _find_segment(starts, sequences, cut, segment)
    start, length = extent(starts, sequence)
    slot = tl.load(slots + sequence * slot_stride).to(tl.int64)
    await_earlier(OVERLAP)
    if ~(_is_cut(length, segment) & (first + segment < length) & is_real(slot, slot_count)):
        return

    head, value, place = _rows(part, DIM, ROWS)
    summary = cut * (VALUES * DIM * DIM) + place
    if (first == 0) & is_offset:
        # The last segment replaces the slot's state, perhaps before the others have started.
        tl.store(initial + summary, _initial(cache + slot * cache_slot + place, has_state + sequence))
    state = (_on_diagonal(value, DIM) & ~is_offset).to(tl.float32)
    state = _carry(
        state, q, k, v, to_output, to_state, decays, None, sequence, start, first, first + segment, head, value,
        is_offset, KEYS, VALUES, DIM, None, CHUNK, STAGES, PRODUCTS,
    )  # fmt: skip
    if is_offset:
        tl.store(offsets + summary, state)
    else:
        on_diagonal = _on_diagonal(value, DIM)
        tl.store(diagonals + cut * (VALUES * DIM) + value, tl.sum(tl.where(on_diagonal, state, 0), 1))
        tl.store(gains + summary, tl.where(on_diagonal, 0, state))


@triton.jit
def _find_segment(starts, sequences, cut, segment):
    """Of the batch's rows 0, `segment`, `2 * segment` and so on, each whole segment holds one, and is known by it."""
    sequence, position = find_row(starts, sequences, cut * segment)
    return sequence, position // segment * segment


@triton.jit
def _is_cut(length, segment):
    """A sequence that is cut takes two launches, each as long as a segment."""
    return length > 2 * segment


@triton.jit
def _rows(part, DIM: tl.constexpr, ROWS: tl.constexpr):
    """A part's head, its rows among those of all heads, and its elements' places in a slot."""
    value = part * ROWS + tl.arange(0, ROWS)
    return part // (DIM // ROWS), value, value[:, None] * DIM + tl.arange(0, DIM)[None, :]


@triton.jit
def _on_diagonal(value, DIM: tl.constexpr):
    return value[:, None] % DIM == tl.arange(0, DIM)[None, :]


@triton.jit
def _initial(states, has_state):
    return tl.where(tl.load(has_state) != 0, tl.load(states).to(tl.float32), 0)


@triton.jit
def _carry(
    state, q, k, v, to_output, to_state, decays, out, sequence, start, begin, stop, head, value, has_values,
    KEYS: tl.constexpr, VALUES: tl.constexpr, DIM: tl.constexpr, SCALE: tl.constexpr, CHUNK: tl.constexpr,
    STAGES: tl.constexpr, PRODUCTS: tl.constexpr,
):  # fmt: skip
    """The state after a sequence's tokens from `begin` to `stop`. Their outputs go to `out`, if there is one.

    Tokens run along the columns, so that whatever is computed is the left side of the next product, and can stay
    in registers. The states between chunks never reach memory.
    """
    CHANNELS: tl.constexpr = (2 * KEYS + VALUES) * DIM
    dtype: tl.constexpr = k.dtype.element_ty
    token, dim = tl.arange(0, CHUNK), tl.arange(0, DIM)
    key_tile = token[:, None] * CHANNELS + (head // (VALUES // KEYS) * DIM + dim)[None, :]
    value_tile = token[:, None] * CHANNELS + value[None, :]
    system_tile = (token[:, None] * VALUES + head) * CHUNK + token[None, :]
    out_tile = token[:, None] * (VALUES * DIM) + value[None, :]
    decays += ((start // CHUNK + sequence) * VALUES + head) * CHUNK
    identity = (token[:, None] == token[None, :]).to(dtype)
    remains = tl.load(decays + begin * VALUES + (CHUNK - 1))
    # A loop that starts anywhere but at 0 spills registers on a GPU.
    for passed in tl.range(0, stop - begin, CHUNK, num_stages=STAGES):
        first = begin + passed
        row, live = start + first, token[:, None] < stop - first
        keys = tl.load(k + row * CHANNELS + key_tile, live, 0)
        values = tl.load(v + row * CHANNELS + value_tile, live & has_values, 0)
        state_weights = tl.load(to_state + row * (VALUES * CHUNK) + system_tile, live, 0)
        if out is not None:
            queries = tl.load(q + row * CHANNELS + key_tile, live, 0)
            output_weights = tl.load(to_output + row * (VALUES * CHUNK) + system_tile, live, 0)
        decay = tl.load(decays + first * VALUES + token)[None, :]
        remains_next = tl.load(decays + (first + CHUNK) * VALUES + (CHUNK - 1), first + CHUNK < stop, 0)

        rounded = state.to(dtype)
        recalled = -decay * tl.dot(rounded, keys.T, input_precision=PRODUCTS)
        # As the operand of a product, the values are prefetched into shared memory rather than into scarce registers.
        residual = tl.dot(values.T, identity, recalled, input_precision=PRODUCTS).to(dtype)
        if out is not None:
            read = SCALE * decay * tl.dot(rounded, queries.T, input_precision=PRODUCTS)
            read = tl.dot(residual, output_weights.T, read, input_precision=PRODUCTS)
        updates = tl.dot(residual, state_weights.T, input_precision=PRODUCTS).to(dtype)
        state = tl.dot(updates, keys, state * remains, input_precision=PRODUCTS)
        if out is not None:
            tl.store(out + row * (VALUES * DIM) + out_tile, read.to(dtype).T, live)
        remains = remains_next
    return state
