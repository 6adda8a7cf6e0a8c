"""The core of a gated delta layer (Qwen3-Next, Qwen3.5): all that lies between its projections and its output norm.

`prefill`, `decode` and `speculate` each do, for a batch of sequences:

    q, k, v = split(silu(causal_conv1d(qkv)))           q and k are then L2-normalised, head by head
    g       = -exp(A_log) * softplus(a + dt_bias)
    beta    = beta_scale * sigmoid(b)
    state   = exp(g) * state;  state += outer(beta * (v - state @ k), k)
    out     = state @ q / sqrt(key_dim)

They read and update a `Cache` in place, and share these arguments:

    qkv    [tokens, channels]     packed as q | k | v; float32, bfloat16 or float16; never written
    a, b   [tokens, value_heads]
    slots  each sequence's place in the cache; int32 or int64, like every index here
    out    [tokens, value_heads, value_dim], contiguous, in qkv's dtype; returned. By default, new zeros
    path   forces one implementation. By default the best one that takes these tensors runs

Inputs may be strided. A sequence with no tokens, or whose slot is 0 (the null block) or negative (padding), is
skipped: the cache stays as it was, and so do its rows of `out` and the rows past the last sequence.
A wrong shape, dtype or device raises `ValueError`.
"""

from torch import Tensor

from graft_kernels import checks, dispatch
from graft_kernels.batch import Prompts, Steps
from graft_kernels.dispatch import Path
from graft_kernels.layer import Cache, Weights

__all__ = ["Cache", "Path", "Weights", "decode", "prefill", "speculate"]


def prefill(
    qkv: Tensor,
    a: Tensor,
    b: Tensor,
    weights: Weights,
    cache: Cache,
    *,
    starts: Tensor,
    slots: Tensor,
    has_state: Tensor,
    out: Tensor | None = None,
    path: Path | None = None,
) -> Tensor:
    """Run sequences of any lengths, and leave each one's final state in its slot.

    Args:
        starts: `[sequences + 1]`, rising from 0. Sequence `i` is rows `starts[i]:starts[i + 1]`.
        slots: `[sequences]`.
        has_state: `[sequences]`, bool. Where false, the sequence starts from zeros, whatever its slot holds.
    """
    batch = Prompts(starts.contiguous(), slots, has_state.contiguous())
    return dispatch.run(qkv, a, b, weights, cache, batch, checks.output(qkv, a, b, weights, cache, batch, out), path)


def decode(
    qkv: Tensor,
    a: Tensor,
    b: Tensor,
    weights: Weights,
    cache: Cache,
    *,
    slots: Tensor,
    out: Tensor | None = None,
    path: Path | None = None,
) -> Tensor:
    """Advance each sequence by one token. The host never waits for the device.

    Args:
        slots: `[tokens]`.
    """
    checks.one_slot_a_token(qkv, slots)
    batch = Steps(slots[:, None])
    return dispatch.run(qkv, a, b, weights, cache, batch, checks.output(qkv, a, b, weights, cache, batch, out), path)


def speculate(
    qkv: Tensor,
    a: Tensor,
    b: Tensor,
    weights: Weights,
    cache: Cache,
    *,
    starts: Tensor,
    slots: Tensor,
    accepted: Tensor,
    out: Tensor | None = None,
    path: Path | None = None,
) -> Tensor:
    """Roll each sequence back to its last accepted token, then run its next few. The host never waits for the device.

    Args:
        starts: `[sequences + 1]`, as in `prefill`. No sequence is longer than `slots` is wide.
        slots: `[sequences, most_tokens]`. The state after a sequence's token `j` goes to column `j`; columns past
            its length hold nothing of use afterwards. Column 0 also holds the convolution's inputs, which needs
            `width - 2 + most_tokens` columns in `cache.conv`. A sequence that would resume from a null slot
            leaves its states and its rows of `out` as they were.
        accepted: `[sequences]`: how many tokens of the step before were kept. 1 after `prefill` or `decode`.
    """
    batch = Steps(slots, starts.contiguous(), accepted.contiguous())
    return dispatch.run(qkv, a, b, weights, cache, batch, checks.output(qkv, a, b, weights, cache, batch, out), path)
