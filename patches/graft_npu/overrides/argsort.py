"""vLLM sorts a bool mask to part a batch's drafts from its other tokens, and relies on their order."""

from collections.abc import Callable
from typing import Any

from graft_npu.overrides.registry import patches


@patches.wrap(
    "torch:argsort",
    why="Ascend sorts bool and integers on its slow AI CPU, if at all, and float32 on its fast cores",
    until="vLLM's gdn_attn.py no longer sorts a bool mask",
)
def argsort(original: Callable[..., Any], input: Any, *args: Any, **kwargs: Any) -> Any:
    import torch

    if input.dtype == torch.bool:
        from graft_kernels import npu

        if npu.available(input.device):
            # torch takes no positional dimension beside `stable`.
            options = dict(zip(("dim", "descending"), args, strict=False)) | kwargs | {"stable": True}
            return original(input.float(), **options)
    return original(input, *args, **kwargs)
