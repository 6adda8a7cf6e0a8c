"""vLLM's layers on Ascend's operators, each put in place through vLLM's own registry."""


def register() -> None:
    from graft_npu.layers import activation, gated_delta, moe, norm, rotary  # noqa: F401
