"""The gated delta rule through torch_npu's operators.

They know nothing of padding, so every gap is filled with neutral tokens: zeros neither decay nor update a state.
"""

import torch
from torch import Tensor

from graft_kernels import npu
from graft_kernels.batch import Batch, Prompts, Steps, select
from graft_kernels.layer import Cache, Tokens, null_slot_kept


def takes(qkv: Tensor, cache: Cache, batch: Batch) -> bool:
    """Whether the call is within the operators' documented limits. An fp32 state is not, and is never cast."""
    heads = cache.heads
    if not qkv.dtype == cache.state.dtype == torch.bfloat16:
        return False
    if isinstance(batch, Prompts):
        return heads.values <= 64 and heads.key_dim == heads.value_dim == 128
    return batch.span <= 8 and max(heads) <= 256


def chunked_rule(tokens: Tokens, cache: Cache, batch: Prompts, out: Tensor) -> None:
    # One neutral token after each sequence keeps it from being empty. The last also takes the rows past the end.
    count, sequences = len(out), len(batch.slots)
    rows, owners = torch.arange(count, device=out.device), batch.owners(count)
    live, places = batch.live[owners] & (rows < batch.starts[-1]), rows + owners
    lengths = (batch.lengths + 1).int()
    lengths[-1] += count - batch.starts[-1]
    q, k, v, g, beta = (
        part.new_zeros(count + sequences, *part.shape[1:]).index_copy_(0, places, select(live, part, 0))
        for part in _narrowed(tokens)
    )
    initial, scale = batch.initial(cache.state), cache.heads.scale
    read, final = npu.operators().npu_chunk_gated_delta_rule(
        q, k, v, beta=beta, g=g, initial_state=initial, actual_seq_lengths=lengths, scale=scale
    )
    with null_slot_kept(cache.state):
        cache.state[batch.targets] = final
    out.copy_(select(live, read[places], out))


def recurrent_rule(tokens: Tokens, cache: Cache, batch: Steps, out: Tensor) -> None:
    with null_slot_kept(cache.state):
        if cache.state.is_contiguous():
            slots = torch.where(batch.live[:, :1], batch.slots.clamp(min=0), 0)
            _recur(tokens, cache.state, slots, batch, cache.heads.scale, out)
        else:
            # The operator addresses the state as one dense block, while vLLM interleaves it with other caches.
            gathered = cache.state[batch.sources.repeat_interleave(batch.span)].contiguous()
            _recur(tokens, gathered, torch.arange(len(gathered), device=out.device), batch, cache.heads.scale, out)
            cache.state[batch.targets.flatten()] = gathered


def _recur(tokens: Tokens, state: Tensor, slots: Tensor, batch: Steps, scale: float, out: Tensor) -> None:
    q, k, v, g, beta = (select(batch.live.flatten(), batch.spread(part), 0) for part in _narrowed(tokens))
    read = npu.operators().npu_recurrent_gated_delta_rule(
        q,
        k,
        v,
        state,
        beta=beta,
        g=g,
        scale=scale,
        actual_seq_lengths=torch.full(batch.slots.shape[:1], batch.span, dtype=torch.int32, device=out.device),
        ssm_state_indices=slots.flatten().int(),
        num_accepted_tokens=None if batch.accepted is None else batch.resume[:, 0].int() + 1,
    )
    batch.collect(read, out)


def _narrowed(tokens: Tokens) -> Tokens:
    q, k, v, g, beta = tokens
    return Tokens(q.bfloat16(), k.bfloat16(), v.bfloat16(), g, beta.bfloat16())
