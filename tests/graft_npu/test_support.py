"""What does not run is refused at start, by name."""

import pytest

from tests.graft_npu.conftest import Runner
from tests.graft_npu.engines import MTP, PROMPTS, SMALL, generate
from tests.graft_npu.lines import OLDER, PINNED, CallError

pytestmark = pytest.mark.slow

REFUSED = {
    "the architecture MistralForCausalLM": {"hf_overrides": {"architectures": ["MistralForCausalLM"]}},
    "fp8 quantization": {"quantization": "fp8", "dtype": "bfloat16"},
    "pooling models": {"runner": "pooling"},
    "LoRA": {"enable_lora": True},
    "prompt embeddings": {"enable_prompt_embeds": True},
    "torch.compile": {"compilation_config": {"mode": 3}},
    "graph capture": {"compilation_config": {"cudagraph_mode": "FULL"}},
    "the attention backend": {"attention_backend": "TRITON_ATTN"},
    "a KV cache in fp8": {"kv_cache_dtype": "fp8"},
    "block_size=16": {"block_size": 16},
    "weight offloading": {"cpu_offload_gb": 1},
    "expert parallelism": {"enable_expert_parallel": True, "tensor_parallel_size": 2},
    "data parallelism": {"data_parallel_size": 2},
    "ngram": {"speculative_config": {"method": "ngram", "num_speculative_tokens": 2}},
    "probabilistic drafts": {
        "speculative_config": MTP["speculative_config"] | {"draft_sample_method": "probabilistic"}
    },
}


def refusals(path):
    from vllm import EngineArgs

    def refusal(options):
        try:
            EngineArgs(path, **SMALL | options).create_engine_config()
        except ValueError as error:
            return str(error)
        return "accepted"

    return {name: refusal(options) for name, options in REFUSED.items()}


def test_settings(line, tiny):
    for name, message in line.call(refusals, tiny("qwen3.5-moe").path).items():
        assert f"graft_npu does not support {name}" in message


def test_a_variable(lines, tiny):
    variable = "VLLM_DISTRIBUTED_USE_SPLIT_GROUP"
    with pytest.raises(CallError, match=f"graft_npu does not support {variable}"):
        lines(PINNED).call(generate, tiny("qwen3").path, env={variable: "1"})


def test_a_request_that_would_stop_the_v1_runner(lines, tiny):
    requests = [(PROMPTS[0], {"logprob_token_ids": [1, 2, 3], "logprobs": 3})]
    with pytest.raises(CallError, match="VLLMValidationError: graft_npu does not support logprob_token_ids"):
        Runner(lines(OLDER), v2=False).generate(tiny("qwen3.5").path, requests, **MTP)


def test_a_kind_of_attention(lines, tiny):
    window = {"use_sliding_window": True, "sliding_window": 64, "layer_types": ["sliding_attention"] * 2}
    with pytest.raises(CallError, match="graft_npu does not support sliding-window attention"):
        lines(PINNED).call(generate, tiny("qwen3").path, hf_overrides=window)
