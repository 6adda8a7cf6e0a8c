"""Where vLLM runs Llama through transformers, it swaps in its own layers for all but the rotary embedding."""

from collections.abc import Callable
from typing import Any

from graft_npu.overrides.registry import patches


@patches.wrap(
    "transformers.models.llama.modeling_llama:apply_rotary_pos_emb",
    why="vLLM's Transformers backend leaves the rotary embedding to plain PyTorch",
    until="that backend uses vLLM's RotaryEmbedding",
)
def apply_rotary_pos_emb(
    original: Callable[..., Any], q: Any, k: Any, cos: Any, sin: Any, unsqueeze_dim: int = 1
) -> Any:
    from vllm.forward_context import is_forward_context_available

    from graft_kernels import npu

    if not is_forward_context_available():  # The program's own use of transformers.
        return original(q, k, cos, sin, unsqueeze_dim)
    rotate, cos, sin = npu.operators().npu_rotary_mul, cos.unsqueeze(unsqueeze_dim), sin.unsqueeze(unsqueeze_dim)
    return rotate(q, cos, sin), rotate(k, cos, sin)
