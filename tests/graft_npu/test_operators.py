"""In bfloat16, models go through torch_npu's operators, within the real schemas, and stay close to transformers."""

import pytest
import torch
import transformers

from graft_kernels.npu import host
from tests.graft_kernels.npu.wheel import check_every_call
from tests.graft_npu.engines import MTP, PROMPTS, generate
from tests.graft_npu.lines import ON_NPU, PINNED
from tests.graft_npu.models import Model

pytestmark = pytest.mark.slow

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
BF16 = {"dtype": "bfloat16", "before": None if ON_NPU else check_every_call}
REQUESTS = [(tokens, {"logprobs": 5}) for tokens in PROMPTS]

ATTENTION = {"npu_fused_infer_attention_score", "npu_scatter_pa_kv_cache"}
DENSE = ATTENTION | {"npu_mrope", "npu_swiglu", "npu_rms_norm", "npu_add_rms_norm"}
EXPERTS = {"npu_moe_gating_top_k_softmax", "npu_moe_init_routing_v2", "npu_grouped_matmul", "npu_moe_token_unpermute"}
HYBRID = ATTENTION | {"npu_mrope", "npu_swiglu", "npu_gemma_rms_norm", "npu_recurrent_gated_delta_rule"}
CHUNKED = {"npu_chunk_gated_delta_rule"}

# The tolerance is on log probabilities. Rounding can tip a router's choice, which moves them further.
CASES = {
    "qwen3-moe": (DENSE | EXPERTS, {}, 0.4),
    "qwen3-next": (HYBRID | EXPERTS, {}, 0.4),
    "qwen3.5-wide": (HYBRID | CHUNKED, MTP, 0.1),
}


def test_these_tests_reach_every_operator():
    assert set(vars(host.operators)) == DENSE | EXPERTS | HYBRID | CHUNKED | {"npu_rotary_mul"}


def test_qwen3_takes_each_operator_in_each_layer_and_step(line, tiny):
    model, layers, steps = tiny("qwen3"), 2, 20
    run = line.call(generate, model.path, REQUESTS[:1], **BF16)
    each = dict.fromkeys(ATTENTION | {"npu_mrope", "npu_swiglu"}, layers)
    each |= {"npu_rms_norm": 2 * layers + 1, "npu_add_rms_norm": 2 * layers}
    assert run.calls == {name: count * steps for name, count in each.items()}
    assert model.logprob_error(PROMPTS[:1], run.outputs[0]) < 0.1


@pytest.mark.parametrize("name", CASES)
def test_operators_and_tolerance(line, tiny, name):
    operators, options, tolerance = CASES[name]
    run = line.call(generate, tiny(name).path, REQUESTS, **BF16, **options)
    assert set(run.calls) == operators
    assert tiny(name).logprob_error(PROMPTS, run.outputs[0]) < tolerance


def test_float16(lines, tiny):
    run = lines(PINNED).call(generate, tiny("qwen3-next").path, REQUESTS, **BF16 | {"dtype": "float16"})
    assert set(run.calls) == (HYBRID | EXPERTS) - {"npu_recurrent_gated_delta_rule", "npu_moe_token_unpermute"}
    assert tiny("qwen3-next").logprob_error(PROMPTS, run.outputs[0]) < 0.4


@pytest.fixture(scope="module")
def smollm2():
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    prompts = tokenizer(["The capital of France is", "Once upon a time, in a land far away, there"]).input_ids
    return Model(SMOLLM2, transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)), prompts


def test_smollm2_in_bfloat16(line, smollm2):
    model, prompts = smollm2
    run = line.call(generate, model.path, [(tokens, {"logprobs": 5, "max_tokens": 8}) for tokens in prompts], **BF16)
    layers_and_steps, calls = 30 * 8, run.calls
    assert calls["npu_scatter_pa_kv_cache"] == calls["npu_swiglu"] == layers_and_steps
    assert calls["npu_fused_infer_attention_score"] >= layers_and_steps
    assert calls["npu_mrope"] + calls["npu_rotary_mul"] / 2 == layers_and_steps
    assert calls["npu_rms_norm"] + calls["npu_add_rms_norm"] == 2 * layers_and_steps + 8
    assert model.logprob_error(prompts, run.outputs[0]) < 0.4


def test_smollm2_in_float32(line, smollm2):
    model, prompts = smollm2
    run = line.call(generate, model.path, [(tokens, {"max_tokens": 12}) for tokens in prompts])
    assert run.tokens() == model.greedy(prompts, run.tokens())
    assert not run.calls["npu_fused_infer_attention_score"]
