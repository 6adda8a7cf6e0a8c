# mypy: disable-error-code="no-untyped-def, assignment"
"""The causal convolution, with the normalisation and the gates that follow it: one kernel for prompts and steps."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from graft_kernels.batch import Batch, Prompts
from graft_kernels.layer import NORM_EPSILON, Cache, Tokens, Weights
from graft_kernels.triton import tiles
from graft_kernels.triton.grid import count_blocks, extent, find_block, is_real, launch, step_extent
from graft_kernels.triton.order import admit_next, await_earlier


def convolve(qkv: Tensor, a: Tensor, b: Tensor, weights: Weights, cache: Cache, batch: Batch) -> Tokens:
    """The q, k and v that this returns share rows of `channels` elements, as the rule's kernels expect."""
    heads, target = cache.heads, tiles.target(qkv.device)
    tokens, sequences = qkv.shape[0], batch.slots.shape[0]
    head_count = 2 * heads.keys + heads.values
    if isinstance(batch, Prompts):
        tile, span, has_state, accepted = target.conv_prompts(tokens * head_count), 1, batch.has_state, None
        blocks, dtype = count_blocks(tokens, sequences, tile.rows), qkv.dtype
    else:
        span, has_state, accepted = batch.span, None, batch.accepted
        tile, blocks = target.conv_steps(span), sequences
        # A key as wide as the state lies across the threads as the state's rows do.
        dtype = torch.promote_types(qkv.dtype, cache.state.dtype)
    qkv = qkv if qkv.stride(1) == 1 else qkv.contiguous()
    heads_a_tile = math.gcd(tile.heads, 2 * heads.keys, heads.values)
    mixed = qkv.new_empty(tokens, head_count, heads.key_dim, dtype=dtype)
    g = qkv.new_empty(tokens, heads.values, dtype=torch.float32)
    beta = torch.empty_like(g)
    launch(
        _convolve, blocks * (head_count // heads_a_tile + 1), target, tile,
        qkv, qkv.stride(0), weights.conv.contiguous(), _dense(weights.conv_bias), mixed,
        cache.conv, cache.conv.shape[0], *cache.conv.stride(),
        a, *a.stride(), b, *b.stride(), _dense(weights.A_log), _dense(weights.dt_bias), weights.beta_scale, g, beta,
        sequences, batch.starts, batch.slots, batch.slots.stride(0), has_state, accepted, span,
        KEYS=heads.keys, VALUES=heads.values, DIM=heads.key_dim, EPSILON=NORM_EPSILON, BURST=tile.burst,
        ROWS=tile.rows, HEADS=heads_a_tile, GATES=tiles.power_of_2(heads.values),
        THREADS=target.warp and target.warp * tile.warps,
    )  # fmt: skip
    q, k, v = mixed.tensor_split([heads.keys, 2 * heads.keys], dim=1)
    return Tokens(q, k, v, g, beta)


def _dense(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.contiguous()


@triton.jit(do_not_specialize=["first_program", "slot_count", "sequences", "slot_stride", "span"])
def _convolve(
    first_program,
    qkv, qkv_row, taps, bias, mixed,
    cache, slot_count, cache_slot, cache_channel, cache_column,
    a, a_row, a_head, b, b_row, b_head, A_log, dt_bias, beta_scale, g, beta,
    sequences, starts, slots, slot_stride, has_state, accepted, span,
    KEYS: tl.constexpr, VALUES: tl.constexpr, DIM: tl.constexpr, EPSILON: tl.constexpr,
    ROWS: tl.constexpr, HEADS: tl.constexpr, GATES: tl.constexpr, BURST: tl.constexpr, THREADS: tl.constexpr,
    OVERLAP: tl.constexpr,
):  # fmt: skip
    """A program slides a window of four inputs along `ROWS` tokens of one sequence, in `HEADS` heads.

    One more program for each such block of tokens computes its gates.
    """
    # The rule reads indices and states as soon as it starts, so all earlier work must be done before it may.
    await_earlier(OVERLAP)
    # Prefill was timed no faster for starting the next launch early.
    admit_next(OVERLAP and has_state is None)
    CHANNELS: tl.constexpr = (2 * KEYS + VALUES) * DIM
    PARTS: tl.constexpr = CHANNELS // (HEADS * DIM) + 1
    program = first_program + tl.program_id(0)
    block, part = program // PARTS, program % PARTS
    if has_state is None:
        sequence, first, remembers = block, 0, True
        start, length, resume = step_extent(starts, accepted, sequence, span)
    else:
        sequence, first = find_block(starts, sequences, block, ROWS)
        start, length = extent(starts, sequence)
        resume, remembers = 0, tl.load(has_state + sequence) != 0
    slot = tl.load(slots + sequence * slot_stride).to(tl.int64)
    if (first >= length) | ~is_real(slot, slot_count):
        return
    if part == PARTS - 1:
        row = start + first
        _gate(
            a + row * a_row, a_row, a_head, b + row * b_row, b_row, b_head, A_log, dt_bias, beta_scale,
            g + row * VALUES, beta + row * VALUES, length - first, VALUES, ROWS, GATES,
        )  # fmt: skip
        return

    # A step is bound by the latency of its loads, so all are under way before any is used.
    channel = (part * HEADS + tl.arange(0, HEADS)[:, None]) * DIM + tl.arange(0, DIM)[None, :]
    inputs = qkv + start * qkv_row + channel
    history = cache + slot * cache_slot + channel * cache_channel
    remembered = history + resume * cache_column
    stop = tl.minimum(first + ROWS, length)
    burst = _burst(first, stop, inputs, qkv_row, BURST)
    window = _three_before(first, inputs, qkv_row, remembered, cache_column, remembers)
    offset = 0.0 if bias is None else tl.load(bias + channel).to(tl.float32)
    weights = tl.load(taps + part * (HEADS * DIM * 4) + _by_thread(HEADS * DIM * 4, THREADS))
    even, odd = tl.split(weights.to(tl.float32).reshape(HEADS, DIM, 2, 2))
    w0, w2 = tl.split(even)
    w1, w3 = tl.split(odd)

    # Only the program that read the history may replace it, and only once all its threads have.
    if first == 0:
        if has_state is None:
            # A step keeps all that a later one could resume from: these two, then its own inputs as they come.
            kept = window[1:]
        else:
            kept = _three_before(length, inputs, qkv_row, history, cache_column, remembers)
        tl.debug_barrier()
        for column in tl.static_range(len(kept)):
            tl.store(history + column * cache_column, kept[column])

    for position in range(first, stop, BURST):
        for i in tl.static_range(BURST):
            live, newest = position + i < stop, burst[i].to(tl.float32)
            if has_state is None:
                tl.store(history + (2 + position + i) * cache_column, newest, live)
            total = _silu(offset + w0 * window[0] + w1 * window[1] + w2 * window[2] + w3 * newest)
            if part * HEADS < 2 * KEYS:
                total *= tl.rsqrt(tl.sum(total * total, 1, keep_dims=True) + EPSILON)
            tl.store(mixed + (start + position + i) * CHANNELS + channel, total, live)
            window = (window[1], window[2], newest)
        burst = _burst(position + BURST, stop, inputs, qkv_row, BURST)


@triton.jit
def _by_thread(SIZE: tl.constexpr, THREADS: tl.constexpr):
    """`range(SIZE)`, in a shape that gives each of a GPU's threads one run of it.

    The taps then lie with their channels. Otherwise each input would wait to be passed between threads.
    """
    places = tl.arange(0, SIZE)
    if THREADS is not None:
        RUN: tl.constexpr = SIZE // THREADS
        places = tl.arange(0, THREADS)[:, None, None] * RUN + tl.arange(0, RUN // 8)[:, None] * 8 + tl.arange(0, 8)
    return places


@triton.jit
def _burst(position, stop, inputs, stride, BURST: tl.constexpr):
    found = ()
    for i in tl.static_range(BURST):
        found += (tl.load(inputs + tl.cast(position + i, tl.int64) * stride, position + i < stop, 0),)
    return found


@triton.jit
def _three_before(end, inputs, input_stride, history, history_stride, remembers):
    """The three inputs before a position. Those from before this call are in the history, or are zero."""
    found = ()
    for i in tl.static_range(3):
        new = tl.load(inputs + tl.cast(end + i - 3, tl.int64) * input_stride, end + i >= 3, 0)
        old = tl.load(history + (end + i) * history_stride, (end + i < 3) & remembers, 0)
        found += (new.to(tl.float32) + old.to(tl.float32),)
    return found


@triton.jit
def _gate(
    a, a_row, a_head, b, b_row, b_head, A_log, dt_bias, beta_scale, g, beta, count,
    VALUES: tl.constexpr, ROWS: tl.constexpr, GATES: tl.constexpr,
):  # fmt: skip
    token, head = tl.arange(0, ROWS)[:, None], tl.arange(0, GATES)[None, :]
    live = (token < count) & (head < VALUES)
    row, column = token.to(tl.int64), head.to(tl.int64)
    step = tl.load(a + row * a_row + column * a_head, live, 0).to(tl.float32)
    strength = tl.load(b + row * b_row + column * b_head, live, 0).to(tl.float32)
    log_rate = tl.load(A_log + head, head < VALUES, 0).to(tl.float32)
    step += tl.load(dt_bias + head, head < VALUES, 0).to(tl.float32)
    softplus = tl.where(step > 20, step, tl.log(1 + tl.exp(step)))
    tl.store(g + token * VALUES + head, -tl.exp(log_rate) * softplus, live)
    tl.store(beta + token * VALUES + head, beta_scale * tl.sigmoid(strength), live)


@triton.jit
def _silu(x):
    # A division and a natural exponential would take twice the instructions.
    root = tl.rsqrt(1 + tl.exp2(x * -1.4426950408889634))
    return x * root * root
