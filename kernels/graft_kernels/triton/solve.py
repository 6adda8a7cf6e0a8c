# mypy: disable-error-code="no-untyped-def"
"""The part of the chunked delta rule that needs no state, for all chunks at once.

Let `S` be the state before a chunk, `decay[t]` what is left of it at token `t`, and

    residual[t] = v[t] - decay[t] * S @ k[t]

Each token's update depends on the updates before it: a triangular system in the residuals. Solving it leaves two
matrices a chunk, with which the scan needs only products:

    out[t] = decay[t] * S @ q[t] / sqrt(key_dim) + (to_output @ residual)[t]
    S'     = decay[-1] * S + (to_state @ residual).T @ k
"""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from graft_kernels.batch import Prompts
from graft_kernels.layer import Heads, Tokens
from graft_kernels.triton.grid import count_blocks, extent, find_block, launch
from graft_kernels.triton.order import await_earlier
from graft_kernels.triton.tiles import CHUNK, Target, Tile


class Solved(NamedTuple):
    to_output: Tensor
    """`[tokens, value_heads, CHUNK]`: each token's row of its chunk's matrix."""
    to_state: Tensor
    """Likewise."""
    decay: Tensor
    """`[blocks, value_heads, CHUNK]`. Past a sequence's end it stays as at the last token."""


def solve(tokens: Tokens, heads: Heads, batch: Prompts, target: Target) -> Solved:
    count, sequences = tokens.k.shape[0], batch.slots.shape[0]
    blocks = count_blocks(count, sequences, CHUNK)
    to_output, to_state = tokens.k.new_empty(2, count, heads.values, CHUNK)
    solved = Solved(to_output, to_state, tokens.g.new_empty(blocks, heads.values, CHUNK))
    launch(
        _solve, blocks * heads.values, target, Tile(rows=CHUNK),
        tokens.q, tokens.k, tokens.g, tokens.beta, *solved, sequences, batch.starts,
        KEYS=heads.keys, VALUES=heads.values, DIM=heads.key_dim, SCALE=heads.scale, CHUNK=CHUNK,
        LEVELS=CHUNK.bit_length() - 1, PRODUCTS=target.float32_products,
    )  # fmt: skip
    return solved


@triton.jit(do_not_specialize=["first_program", "sequences"])
def _solve(
    first_program,
    q, k, g, beta, to_output, to_state, decay, sequences, starts,
    KEYS: tl.constexpr, VALUES: tl.constexpr, DIM: tl.constexpr, SCALE: tl.constexpr, CHUNK: tl.constexpr,
    LEVELS: tl.constexpr, PRODUCTS: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """A program takes one chunk of one value head."""
    CHANNELS: tl.constexpr = (2 * KEYS + VALUES) * DIM
    IS_FLOAT32: tl.constexpr = k.dtype.element_ty == tl.float32
    # The system's entries are small, so they can have float16's three extra bits.
    SYSTEM: tl.constexpr = tl.float32 if IS_FLOAT32 else tl.float16
    program = first_program + tl.program_id(0)
    block, head = program // VALUES, program % VALUES
    sequence, first = find_block(starts, sequences, block, CHUNK)
    start, length = extent(starts, sequence)
    await_earlier(OVERLAP)
    if first >= length:
        return

    token = tl.arange(0, CHUNK)
    i, j, live = token[:, None], token[None, :], token < length - first
    row = start + first
    key = i * CHANNELS + tl.arange(0, DIM)[None, :]
    keys = tl.load(k + row * CHANNELS + head // (VALUES // KEYS) * DIM + key, live[:, None], 0)
    queries = tl.load(q + row * CHANNELS + head // (VALUES // KEYS) * DIM + key, live[:, None], 0)
    strength = tl.load(beta + row * VALUES + head + token * VALUES, live, 0)
    # Past this a decay leaves nothing, and its logarithm would only drown the weak ones after it.
    log_step = tl.maximum(tl.load(g + row * VALUES + head + token * VALUES, live, 0), -32.0)
    log_decay = tl.cumsum(log_step)
    tl.store(decay + program.to(tl.int64) * CHUNK + token, tl.exp(log_decay))

    # Decay only scales the system's rows and columns, so it is applied to the solution instead.
    coupling = tl.dot(keys, keys.T, input_precision=PRODUCTS) * strength[:, None]
    reads = tl.where(i >= j, tl.dot(queries, keys.T, input_precision=PRODUCTS), 0).to(SYSTEM)
    inverse = _invert(tl.where(i > j, -coupling, 0), i, j, SYSTEM, LEVELS, PRODUCTS)
    place = (row * VALUES + head) * CHUNK + (i * (VALUES * CHUNK) + j)
    # A difference of two long sums is good to 1e-4. That does for 16 bits; float32 sums each span by itself.
    later = tl.where(i > j, log_step[:, None], 0)
    log_to_end = tl.sum(later, 0) if IS_FLOAT32 else tl.sum(log_step) - log_decay
    tl.store(to_state + place, inverse * (strength * tl.exp(log_to_end))[None, :], live[:, None])
    log_between = tl.cumsum(later, 0) if IS_FLOAT32 else tl.minimum(log_decay[:, None] - log_decay[None, :], 0)
    between = tl.exp(log_between) * (SCALE * strength)[None, :]
    tl.store(to_output + place, tl.dot(reads, inverse, input_precision=PRODUCTS) * between, live[:, None])


@triton.jit
def _invert(lower, i, j, SYSTEM: tl.constexpr, LEVELS: tl.constexpr, PRODUCTS: tl.constexpr):
    """The inverse of `I - lower`, in matrix products alone.

    Each level joins the inverted diagonal blocks in pairs, by filling in the corner between them. That is block
    substitution, and as stable; summing the powers of `lower` is not.
    """
    inverse = tl.where(i == j, 1.0, tl.where(i ^ j == 1, lower, 0.0)).to(SYSTEM)
    lower = lower.to(SYSTEM)
    for level in tl.static_range(1, LEVELS):
        half = tl.dot(inverse, lower, input_precision=PRODUCTS).to(SYSTEM)
        corners = tl.dot(half, inverse, input_precision=PRODUCTS)
        inverse += tl.where((i >> level) ^ 1 == j >> level, corners, 0.0).to(SYSTEM)
    return inverse
