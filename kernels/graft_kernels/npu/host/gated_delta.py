"""References of the two gated delta rule operators. Like them, these know nothing of padded or null slots."""

import torch
from torch import Tensor

from graft_kernels.npu.host.limits import require, require_contiguous, require_dtype


def npu_recurrent_gated_delta_rule(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    state: Tensor,
    *,
    beta: Tensor,
    scale: float,
    actual_seq_lengths: Tensor,
    ssm_state_indices: Tensor,
    num_accepted_tokens: Tensor | None = None,
    g: Tensor | None = None,
) -> Tensor:
    g = torch.zeros(beta.shape) if g is None else g
    accepted = torch.ones_like(actual_seq_lengths) if num_accepted_tokens is None else num_accepted_tokens
    _check(query, key, value, state, beta, g, actual_seq_lengths)
    require_contiguous(state=state)
    require_dtype([torch.int32], ssm_state_indices=ssm_state_indices, num_accepted_tokens=accepted)
    require(max(*key.shape[1:], *value.shape[1:]) <= 256, "at most 256 heads, of at most 256")
    require(actual_seq_lengths.max() <= 8, "at most 8 tokens a sequence")
    require(ssm_state_indices.shape == query.shape[:1], "a state index for each token")
    require(((ssm_state_indices >= 0) & (ssm_state_indices < len(state))).all(), "state indices within the state")
    require(accepted.shape == actual_seq_lengths.shape, "an accepted count for each sequence")
    require(((accepted >= 1) & (accepted <= actual_seq_lengths)).all(), "accepted counts from 1 to the length")

    starts = actual_seq_lengths.cumsum(0) - actual_seq_lengths
    current = state[ssm_state_indices[starts + accepted - 1]].float()
    out = torch.empty_like(value)
    for step in range(int(actual_seq_lengths.max())):
        running = actual_seq_lengths > step
        rows = starts[running] + step
        current[running], out[rows] = _step(current[running], scale, *(x[rows] for x in (query, key, value, beta, g)))
        state[ssm_state_indices[rows]] = current[running].bfloat16()
    return out


def npu_chunk_gated_delta_rule(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    beta: Tensor,
    initial_state: Tensor,
    actual_seq_lengths: Tensor,
    scale: float,
    g: Tensor,
) -> tuple[Tensor, Tensor]:
    # The documentation repeats the other operator's limit of 8 tokens, but its own example passes 100.
    _check(query, key, value, initial_state, beta, g, actual_seq_lengths)
    require(value.shape[1] <= 64, "at most 64 heads")
    require(key.shape[2] == value.shape[2] == 128, "heads of 128")
    require(len(initial_state) == len(actual_seq_lengths), "an initial state for each sequence")

    starts = actual_seq_lengths.cumsum(0) - actual_seq_lengths
    current = initial_state.float()
    out = torch.empty_like(value)
    for step in range(int(actual_seq_lengths.max())):
        running = actual_seq_lengths > step
        rows = starts[running] + step
        current[running], out[rows] = _step(current[running], scale, *(x[rows] for x in (query, key, value, beta, g)))
    return out, current.bfloat16()


def _step(
    state: Tensor, scale: float, q: Tensor, k: Tensor, v: Tensor, beta: Tensor, g: Tensor
) -> tuple[Tensor, Tensor]:
    q, k = (x.float().repeat_interleave(v.shape[1] // k.shape[1], dim=1)[..., None] for x in (q, k))
    state *= g.exp()[..., None, None]
    state.addcmul_((v[..., None] - state @ k) * beta[..., None, None], k.mT)
    return state, (state @ q * scale)[..., 0].bfloat16()


def _check(query: Tensor, key: Tensor, value: Tensor, state: Tensor, beta: Tensor, g: Tensor, lengths: Tensor) -> None:
    require_dtype([torch.bfloat16], query=query, key=key, value=value, state=state, beta=beta)
    require_dtype([torch.float32], g=g)
    require_dtype([torch.int32], actual_seq_lengths=lengths)
    require(query.ndim == value.ndim == 3 and query.shape == key.shape, "query, key and value as [tokens, heads, dim]")
    require(len(query) == len(value) and value.shape[1] % key.shape[1] == 0, "a whole number of value heads a key head")
    require(beta.shape == g.shape == value.shape[:2], "beta and g as [tokens, value heads]")
    require(
        state.shape[1:] == (*value.shape[1:], key.shape[2]), "the state as [blocks, value heads, value dim, key dim]"
    )
    require(lengths.ndim == 1 and len(lengths) and lengths.min() > 0, "at least one token in each sequence")
    require(lengths.sum() == len(query), "lengths that add up to the tokens")
