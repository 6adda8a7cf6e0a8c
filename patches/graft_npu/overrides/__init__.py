"""Every patch of vLLM, torch and transformers, one reason a file. Declaring them imports none of the three."""

from graft_npu.overrides import (  # noqa: F401
    argsort,
    device_api,
    draft_padding,
    host,
    llama_rotary,
    moe_gating,
    no_triton,
    raw_addresses,
    sampling,
    v1_runner,
    worker,
)
from graft_npu.overrides.registry import patches

__all__ = ["patches"]
