"""The scheduler pads a request that joins with one token to run, so that it looks like one that verifies drafts."""

from graft_npu.overrides.registry import patches

patches.edit(
    "vllm.v1.core.sched.scheduler:Scheduler.schedule",
    old="scheduled_running_reqs or num_computed_tokens > 0",
    new="num_computed_tokens > 0",
    why="A one-token prompt has no recurrent state to roll back to, so padding it corrupts a hybrid model's output",
    until="vLLM pads only requests that have computed tokens",
)
