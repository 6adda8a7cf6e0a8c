# mypy: disable-error-code="no-untyped-def"
"""The part of the chunked delta rule that carries the state from chunk to chunk. `solve` gives the algebra."""

import triton
import triton.language as tl
from torch import Tensor

from graft_kernels.batch import Prompts
from graft_kernels.layer import Cache, Tokens
from graft_kernels.triton import tiles
from graft_kernels.triton.grid import extent, is_real, launch
from graft_kernels.triton.solve import solve


def chunked_rule(tokens: Tokens, cache: Cache, batch: Prompts, out: Tensor) -> None:
    heads, target = cache.heads, tiles.target(out.device)
    states = batch.slots.shape[0] * heads.values
    tile = target.scan(out.dtype)
    rows = min(tile.rows, heads.value_dim)
    launch(
        _scan, states * heads.value_dim // rows, target, tile,
        tokens.q, tokens.k, tokens.v, *solve(tokens, heads, batch, target), out,
        cache.state, cache.state.shape[0], cache.state.stride(0),
        batch.starts, batch.slots, batch.slots.stride(0), batch.has_state,
        KEYS=heads.keys, VALUES=heads.values, DIM=heads.key_dim, SCALE=heads.scale, CHUNK=tiles.CHUNK, ROWS=rows,
        STAGES=tile.stages, PRODUCTS=target.float32_products,
    )  # fmt: skip


@triton.jit(do_not_specialize=["first_program", "slot_count", "slot_stride"])
def _scan(
    first_program,
    q, k, v, to_output, to_state, decays, out, cache, slot_count, cache_slot,
    starts, slots, slot_stride, has_state,
    KEYS: tl.constexpr, VALUES: tl.constexpr, DIM: tl.constexpr, SCALE: tl.constexpr, CHUNK: tl.constexpr,
    ROWS: tl.constexpr, STAGES: tl.constexpr, PRODUCTS: tl.constexpr,
):  # fmt: skip
    """A program takes `ROWS` rows of one head's state through a whole sequence.

    Tokens run along the columns, so that whatever is computed is the left side of the next product, and can stay
    in registers. The states between chunks never reach memory.
    """
    CHANNELS: tl.constexpr = (2 * KEYS + VALUES) * DIM
    dtype: tl.constexpr = k.dtype.element_ty
    program = first_program + tl.program_id(0)
    part, head, sequence = program % (DIM // ROWS), program // (DIM // ROWS) % VALUES, program // (DIM // ROWS * VALUES)
    start, length = extent(starts, sequence)
    slot = tl.load(slots + sequence * slot_stride).to(tl.int64)
    if ~((length > 0) & is_real(slot, slot_count)):
        return

    token, dim, value = tl.arange(0, CHUNK), tl.arange(0, DIM), head * DIM + part * ROWS + tl.arange(0, ROWS)
    key_tile = token[:, None] * CHANNELS + (head // (VALUES // KEYS) * DIM + dim)[None, :]
    value_tile = token[:, None] * CHANNELS + value[None, :]
    system_tile = (token[:, None] * VALUES + head) * CHUNK + token[None, :]
    out_tile = token[:, None] * (VALUES * DIM) + value[None, :]
    decays += ((start // CHUNK + sequence) * VALUES + head) * CHUNK
    states = cache + slot * cache_slot + value[:, None] * DIM + dim[None, :]
    state = tl.where(tl.load(has_state + sequence) != 0, tl.load(states).to(tl.float32), 0)
    identity = (token[:, None] == token[None, :]).to(dtype)
    remains = tl.load(decays + (CHUNK - 1))
    for first in tl.range(0, length, CHUNK, num_stages=STAGES):
        row, live = start + first, token[:, None] < length - first
        keys, queries = tl.load(k + row * CHANNELS + key_tile, live, 0), tl.load(q + row * CHANNELS + key_tile, live, 0)
        values = tl.load(v + row * CHANNELS + value_tile, live, 0)
        output_weights = tl.load(to_output + row * (VALUES * CHUNK) + system_tile, live, 0)
        state_weights = tl.load(to_state + row * (VALUES * CHUNK) + system_tile, live, 0)
        decay = tl.load(decays + first * VALUES + token)[None, :]
        remains_next = tl.load(decays + (first + CHUNK) * VALUES + (CHUNK - 1), first + CHUNK < length, 0)

        rounded = state.to(dtype)
        recalled = -decay * tl.dot(rounded, keys.T, input_precision=PRODUCTS)
        # As the operand of a product, the values are prefetched into shared memory rather than into scarce registers.
        residual = tl.dot(values.T, identity, recalled, input_precision=PRODUCTS).to(dtype)
        read = SCALE * decay * tl.dot(rounded, queries.T, input_precision=PRODUCTS)
        read = tl.dot(residual, output_weights.T, read, input_precision=PRODUCTS)
        updates = tl.dot(residual, state_weights.T, input_precision=PRODUCTS).to(dtype)
        state = tl.dot(updates, keys, state * remains, input_precision=PRODUCTS)
        tl.store(out + row * (VALUES * DIM) + out_tile, read.to(dtype).T, live)
        remains = remains_next
    tl.store(states, state)
