"""Every patch of vLLM, torch and transformers, one reason a file. Declaring them imports none of the three."""

from graft_npu.overrides import (  # noqa: F401
    argsort,
    device_api,
    host,
    llama_rotary,
    moe_gating,
    raw_addresses,
    runner_default,
    sampling,
    worker,
)
from graft_npu.overrides.registry import patches

__all__ = ["patches"]
