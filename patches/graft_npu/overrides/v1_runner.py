"""Where vLLM still has the V1 model runner."""

from typing import Any

from graft_npu import support, v1
from graft_npu.overrides.registry import patches

UNTIL = "no supported vLLM has the V1 runner"

patches.replace(
    "vllm.config.vllm:VllmConfig.use_v2_model_runner",
    by="graft_npu.v1.choice:uses_v2",
    why="vLLM prefers V2 for everything; on Ascend it is the default only for some models and features",
    when=v1.present,
    until=UNTIL,
)
patches.edit(
    "vllm.v1.worker.gpu_model_runner:GPUModelRunner._build_attention_metadata",
    old="(EagleProposer, DFlashProposer, Gemma4Proposer, ExtractHiddenStatesProposer)",
    new="(EagleProposer, DFlashProposer, Gemma4Proposer, ExtractHiddenStatesProposer, DraftModelProposer)",
    why="A draft model is given the first cache group's blocks, which in a hybrid model hold recurrent states",
    when=v1.present,
    until=UNTIL,
)
patches.wrap(
    "vllm.v1.sample.rejection_sampler:rejection_sample",
    by="graft_npu.v1.sampling:rejection_sample",
    why="It is written in Triton for GPUs",
    when=v1.present,
    until=UNTIL,
)
patches.replace(
    "vllm.v1.worker.mamba_utils:MambaSpecDecodeGPUContext",
    by="graft_npu.v1.state_copies:StateCopiesForBothRunners",
    why="Its Triton kernels take raw addresses",
    when=v1.present,
    until=UNTIL,
)
patches.wrap(
    "vllm.v1.worker.mamba_utils:collect_mamba_copy_meta",
    by="graft_npu.v1.state_copies:collect_mamba_copy_meta",
    why="It lists raw addresses for a Triton kernel",
    when=v1.present,
    until=UNTIL,
)
patches.replace(
    "vllm.v1.worker.mamba_utils:do_mamba_copy_block",
    by="graft_npu.v1.state_copies:copy_planned",
    why="Its Triton kernel takes raw addresses",
    when=v1.present,
    until=UNTIL,
)


@patches.wrap(
    "vllm.v1.engine.input_processor:InputProcessor._validate_params",
    why="Beside drafts, the V1 runner takes the listed tokens' logits for the whole vocabulary's, and the engine dies",
    when=v1.present,
    until=UNTIL,
)
def refuse_listed_logprobs(original: Any, self: Any, params: Any, *args: Any, **kwargs: Any) -> Any:
    if self.speculative_config and not self.vllm_config.use_v2_model_runner:
        name = "logprob_token_ids with speculation on the V1 runner (set VLLM_USE_V2_MODEL_RUNNER=1)"
        support.refuse_request({name: getattr(params, "logprob_token_ids", None)})
    return original(self, params, *args, **kwargs)


# The runner draws for a request that is halfway through its prompt too, drops the token, and must undo the draw.
patches.edit(
    "vllm.v1.worker.gpu_model_runner:GPUModelRunner._bookkeeping_sync",
    old="gen.set_offset(gen.get_offset() - 4)",
    new="pass",
    why="A draw is undone by what it takes from CUDA's generator; the CPU's has no offset at all",
    when=v1.present,
    until=UNTIL,
)


@patches.wrap(
    "vllm.v1.worker.gpu_model_runner:GPUModelRunner._sample",
    why="Undoes it on any device, so that a seed gives the same tokens however its prompt is chunked",
    when=v1.present,
    until=UNTIL,
)
def undo_dropped_draws(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
    seeded = self.input_batch.generators
    (dropped,) = self.discard_request_mask.np[: self.input_batch.num_reqs].nonzero()
    states = {seeded[row]: seeded[row].get_state() for row in dropped.tolist() if row in seeded}
    sampled = original(self, *args, **kwargs)
    for generator, state in states.items():
        generator.set_state(state)
    return sampled


# With asynchronous scheduling, the runner reads how many drafts were kept by each request's row in the step before.
# But it keeps the counts in the input batch, which has by then moved them to the new rows, if their copy has landed.
patches.edit(
    "vllm.v1.worker.gpu_model_runner:GPUModelRunner._prepare_inputs",
    old="self.input_batch.num_accepted_tokens_cpu[np.where(new_mask, 0, prev_idx)]",
    new="self.num_accepted_tokens.np[np.where(new_mask, 0, prev_idx)]",
    why="Counts of kept drafts are reordered twice, so a recurrent state is rolled back by another request's count",
    when=v1.present,
    until=UNTIL,
)


@patches.wrap(
    "vllm.v1.worker.gpu_model_runner:GPUModelRunner._update_states_after_model_execute",
    why="Sends those counts to a buffer that is not reordered",
    when=v1.present,
    until=UNTIL,
)
def keep_counts_in_place(original: Any, self: Any, *args: Any, **kwargs: Any) -> None:
    if self.use_async_scheduling:
        self.input_batch.num_accepted_tokens_cpu_tensor = self.num_accepted_tokens.cpu
    original(self, *args, **kwargs)
