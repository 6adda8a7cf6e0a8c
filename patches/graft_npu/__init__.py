"""vLLM on Ascend NPUs. These are the two entry points; importing them needs neither torch nor vLLM."""

from graft_npu import detection


def platform_plugin() -> str | None:
    """vLLM calls this halfway through its own import, so nothing of vLLM may be imported here."""
    return "graft_npu.platform.NpuPlatform" if detection.in_charge() else None


def general_plugin() -> None:
    """vLLM calls this in each of its processes. Unlike the other, it lets an error through to stop the engine."""
    detection.check_setting()
    if detection.in_charge():
        from graft_npu.overrides import patches

        patches.activate()
