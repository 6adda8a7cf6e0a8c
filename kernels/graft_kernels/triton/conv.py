# mypy: allow-untyped-defs
"""The causal convolution, with the normalisation and the gates that follow it: one kernel for prompts and steps."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from graft_kernels.batch import Batch, Prompts
from graft_kernels.layer import NORM_EPSILON, Cache, Tokens, Weights
from graft_kernels.triton import tiles
from graft_kernels.triton.grid import count_blocks, extent, find_block, is_real, last_accepted, launch


def convolve(qkv: Tensor, a: Tensor, b: Tensor, weights: Weights, cache: Cache, batch: Batch) -> Tokens:
    heads, target = cache.heads, tiles.target(qkv.device)
    tokens, sequences = qkv.shape[0], batch.slots.shape[0]
    if isinstance(batch, Prompts):
        tile, span, has_state, accepted = target.conv_prompts(), 1, batch.has_state, None
        blocks, dtype = count_blocks(tokens, sequences, tile.rows), qkv.dtype
    else:
        span, has_state, accepted = batch.span, None, batch.accepted
        # A step's few tokens cost nothing to pass on unrounded.
        tile, blocks, dtype = target.conv_steps(sequences, triton.next_power_of_2(span)), sequences, torch.float32
    qkv = qkv if qkv.stride(1) == 1 else qkv.contiguous()
    head_count = 2 * heads.keys + heads.values
    heads_a_tile = math.gcd(tile.heads, 2 * heads.keys, heads.values)
    mixed = qkv.new_empty(tokens, head_count, heads.key_dim, dtype=dtype)
    g, beta = qkv.new_empty(2, tokens, heads.values, dtype=torch.float32)
    launch(
        _convolve, blocks * (head_count // heads_a_tile + 1), target, tile,
        qkv, qkv.stride(0), weights.conv.contiguous(), _dense(weights.conv_bias), mixed,
        cache.conv, cache.conv.shape[0], *cache.conv.stride(),
        a, *a.stride(), b, *b.stride(), _dense(weights.A_log), _dense(weights.dt_bias), weights.beta_scale, g, beta,
        sequences, batch.starts, batch.slots, batch.slots.stride(0), has_state, accepted, span,
        KEYS=heads.keys, VALUES=heads.values, DIM=heads.key_dim, EPSILON=NORM_EPSILON, STAGES=tile.stages,
        ROWS=tile.rows, HEADS=heads_a_tile, GATES=triton.next_power_of_2(heads.values),
        OVERLAP=target.overlaps_launches and has_state is None,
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
    ROWS: tl.constexpr, HEADS: tl.constexpr, GATES: tl.constexpr, STAGES: tl.constexpr, OVERLAP: tl.constexpr,
):  # fmt: skip
    """A program slides a window of four inputs along `ROWS` tokens of one sequence, in `HEADS` heads.

    One more program for each such block of tokens computes its gates.
    """
    if OVERLAP:
        tl.extra.cuda.gdc_launch_dependents()
    CHANNELS: tl.constexpr = (2 * KEYS + VALUES) * DIM
    PARTS: tl.constexpr = CHANNELS // (HEADS * DIM) + 1
    program = first_program + tl.program_id(0)
    block, part = program // PARTS, program % PARTS
    if has_state is None:
        sequence, first, remembers = block, 0, True
    else:
        sequence, first = find_block(starts, sequences, block, ROWS)
        remembers = tl.load(has_state + sequence) != 0
    start, length = extent(starts, sequence)
    slot = tl.load(slots + sequence * slot_stride).to(tl.int64)
    resume = last_accepted(accepted, sequence, span)
    if (first >= length) | ~is_real(slot, slot_count):
        return

    if part == PARTS - 1:
        token, gate = tl.arange(0, ROWS)[:, None], tl.arange(0, GATES)[None, :]
        row, live = start + first, (token < length - first) & (gate < VALUES)
        step = tl.load(a + row * a_row + token * a_row + gate * a_head, live, 0).to(tl.float32)
        step += tl.load(dt_bias + gate, gate < VALUES, 0).to(tl.float32)
        rate = tl.exp(tl.load(A_log + gate, gate < VALUES, 0).to(tl.float32))
        strength = tl.sigmoid(tl.load(b + row * b_row + token * b_row + gate * b_head, live, 0).to(tl.float32))
        place = row * VALUES + (token * VALUES + gate)
        tl.store(g + place, -rate * tl.where(step > 20, step, tl.log(1 + tl.exp(step))), live)
        tl.store(beta + place, beta_scale * strength, live)
        return

    head = part * HEADS + tl.arange(0, HEADS)[:, None]
    channel = head * DIM + tl.arange(0, DIM)[None, :]
    weights = tl.load(taps + part * (HEADS * DIM * 4) + tl.arange(0, HEADS * DIM * 4)).to(tl.float32)
    even, odd = tl.split(weights.reshape(HEADS, DIM, 2, 2))
    w0, w2 = tl.split(even)
    w1, w3 = tl.split(odd)
    offset = 0.0 if bias is None else tl.load(bias + channel).to(tl.float32)
    history = cache + slot * cache_slot + channel * cache_channel
    if first > 0:
        x0, x1, x2 = _three(qkv + (start + first - 3) * qkv_row + channel, qkv_row, True)
    else:
        x0, x1, x2 = _three(history + resume * cache_column, cache_column, remembers)
        tl.debug_barrier()
        if has_state is None:
            tl.store(history, x1)
            tl.store(history + cache_column, x2)
    for position in tl.range(first, tl.minimum(first + ROWS, length), num_stages=STAGES):
        x3 = tl.load(qkv + (start + position) * qkv_row + channel).to(tl.float32)
        if has_state is None:
            # A step keeps every input that a later one could resume from.
            tl.store(history + (2 + position) * cache_column, x3)
        total = offset + w0 * x0 + w1 * x1 + w2 * x2 + w3 * x3
        total = _silu(total)
        if part * HEADS < 2 * KEYS:
            total *= tl.rsqrt(tl.sum(total * total, 1, keep_dims=True) + EPSILON)
        tl.store(mixed + (start + position) * CHANNELS + channel, total)
        x0, x1, x2 = x1, x2, x3

    # A prompt keeps its last inputs. Only the program that read the history may replace it.
    if has_state is not None and first == 0:
        if length > ROWS:
            x0, x1, x2 = _three(qkv + (start + length - 3) * qkv_row + channel, qkv_row, True)
        tl.store(history, x0)
        tl.store(history + cache_column, x1)
        tl.store(history + 2 * cache_column, x2)


@triton.jit
def _three(inputs, stride, present):
    """Three inputs in a row, or zeros."""
    return (
        tl.where(present, tl.load(inputs).to(tl.float32), 0),
        tl.where(present, tl.load(inputs + stride).to(tl.float32), 0),
        tl.where(present, tl.load(inputs + 2 * stride).to(tl.float32), 0),
    )


@triton.jit
def _silu(x):
    # A division and a natural exponential would take twice the instructions.
    root = tl.rsqrt(1 + tl.exp2(x * -1.4426950408889634))
    return x * root * root
