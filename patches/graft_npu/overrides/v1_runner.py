"""Where vLLM still has the V1 model runner."""

from graft_npu import v1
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
