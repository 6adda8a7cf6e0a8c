"""The gated delta layers' states: across chunks, drafts and cached prefixes, and in each precision."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest
import torch

from tests.graft_npu.engines import GREEDY, MTP, PROMPTS, engine, generate, prompt
from tests.graft_npu.lines import OLDER, PINNED

pytestmark = pytest.mark.slow

EVERY_BLOCK = {"prefix_cache_retention_interval": None}
NEAR_A_BLOCKS_END = [prompt(length, seed=length) for length in (117, 119, 121, 123, 125, 127, 247)]


def conversations(model):
    """Second turns, which resume from states that were saved while decoding."""
    return [tokens + model.continuation(tokens, 16) + prompt(3) for tokens in NEAR_A_BLOCKS_END]


@pytest.mark.parametrize("name", ["qwen3.5", "qwen3-next"])
def test_speculation_with_prefix_caching(runner, tiny, name):
    model = tiny(name)
    rounds = [PROMPTS, PROMPTS] if name == "qwen3-next" else [NEAR_A_BLOCKS_END, conversations(model)]
    run = runner.generate(model.path, *rounds, **EVERY_BLOCK, **MTP)
    for index, prompts in enumerate(rounds):
        assert run.tokens(index) == model.greedy(prompts, run.tokens(index))
    kept, drafted = run.acceptance
    assert 0.1 < kept / drafted < 0.9
    assert sum(output.cached for output in run.outputs[1]) >= 3 * 128


def test_prefix_caching(runner, tiny):
    model, second = tiny("qwen3.5"), conversations(tiny("qwen3.5"))
    mode = {"mamba_cache_mode": "align"} if runner.line.version == OLDER else {}
    run = runner.generate(model.path, NEAR_A_BLOCKS_END, second, **EVERY_BLOCK, **mode)
    assert run.tokens(1) == model.greedy(second, run.tokens(1))
    assert [output.cached for output in run.outputs[1]] == [128] * 6 + [256]


def test_speculation_without_prefix_caching_in_reused_blocks(runner, tiny):
    """With so few blocks, attention gets some that held a state, and the other way round."""
    model = tiny("qwen3.5-wide")
    mode = {"mamba_cache_mode": "none"} if runner.line.version == OLDER else {}
    run = runner.generate(model.path, PROMPTS, enable_prefix_caching=False, num_gpu_blocks_override=24, **mode, **MTP)
    assert run.tokens() == model.greedy(PROMPTS, run.tokens())
    assert not any(output.cached for output in run.outputs[0])


LATECOMERS = [prompt(1), prompt(129), prompt(257)]


def join_while_others_decode(path):
    """The tokens of requests that join with one token left to run, and the drafts that they were given."""
    from vllm import SamplingParams

    with engine(path, **EVERY_BLOCK, **MTP) as llm:
        llm.generate(LATECOMERS[1:], SamplingParams(max_tokens=1))
        scheduler, drafts = llm.llm_engine.engine_core.engine_core.scheduler, []
        schedule = scheduler.schedule

        def watched(*args, **kwargs):
            step = schedule(*args, **kwargs)
            drafts.extend(step.scheduled_spec_decode_tokens.get(new.req_id) for new in step.scheduled_new_reqs)
            return step

        scheduler.schedule = watched
        for tokens in [prompt(9), *LATECOMERS]:
            llm.enqueue([tokens], SamplingParams(**GREEDY))
            for _ in range(3):
                assert not llm.llm_engine.step()
        return [list(request.outputs[0].token_ids) for request in llm.wait_for_completion()[1:]], drafts


def test_requests_padded_with_minus_one(runner, tiny):
    model = tiny("qwen3.5")
    tokens, drafts = runner.call(join_while_others_decode, model.path)
    assert tokens == model.greedy(LATECOMERS, tokens)
    assert [-1, -1, -1] in drafts


def test_a_one_token_prompt_goes_wrong_without_our_patch(lines, tiny):
    model = tiny("qwen3.5")
    tokens, _ = lines(PINNED).call(join_while_others_decode, model.path, env={"GRAFT_DISABLE": "*Scheduler*"})
    assert tokens[:1] != model.greedy(LATECOMERS[:1], tokens[:1])


def lose_updates():
    """What casting the state at the call does."""
    import graft_kernels
    from graft_kernels import dispatch

    run = dispatch.run

    def on_a_copy(qkv, a, b, weights, cache, *rest):
        return run(qkv, a, b, weights, graft_kernels.Cache(cache.conv, cache.state.clone()), *rest)

    dispatch.run = on_a_copy


def never_roll_back():
    import graft_kernels

    speculate = graft_kernels.speculate
    graft_kernels.speculate = lambda *args, accepted, **kwargs: speculate(*args, accepted=accepted * 0 + 1, **kwargs)


def never_save_while_decoding():
    import vllm.plugins

    vllm.plugins.load_general_plugins()
    from vllm.v1.worker.mamba_utils import MambaSpecDecodeGPUContext

    MambaSpecDecodeGPUContext._save = lambda *args: None


@pytest.mark.parametrize("fault", [lose_updates, never_roll_back, never_save_while_decoding])
def test_these_tests_notice_a_broken_state(lines, tiny, fault):
    model, second = tiny("qwen3.5"), conversations(tiny("qwen3.5"))
    options = {"before": fault, **EVERY_BLOCK, **MTP}
    run = lines(PINNED).call(generate, model.path, NEAR_A_BLOCKS_END, second, **options)
    assert run.tokens(1) != model.greedy(second, run.tokens(1))


def state_precision(llm):
    """Each state's dtype, and whether it holds anything that bfloat16 could not."""
    layers = llm.llm_engine.vllm_config.compilation_config.static_forward_context.values()
    states = [layer.kv_cache[1] for layer in layers if hasattr(layer, "A_log")]
    return {(state.dtype, bool((state != state.bfloat16()).any())) for state in states}


@pytest.mark.parametrize("asked_by", ["nobody", "user", "model"])
def test_a_float32_state_keeps_its_precision(lines, tiny, tmp_path, asked_by):
    model = tiny("qwen3.5")
    if asked_by == "model":
        model = dataclasses.replace(model, path=str(shutil.copytree(model.path, tmp_path / "model")))
        config = Path(model.path, "config.json")
        config.write_text(json.dumps(json.loads(config.read_text()) | {"mamba_ssm_dtype": "float32"}))
    options = {"mamba_ssm_cache_dtype": "float32"} if asked_by == "user" else {}
    requests = [(tokens, {"logprobs": 5}) for tokens in PROMPTS[:4]]
    run = lines(PINNED).call(generate, model.path, requests, dtype="bfloat16", look=state_precision, **options)

    assert model.logprob_error(PROMPTS[:4], run.outputs[0]) < 0.1
    if asked_by == "nobody":
        assert run.calls["npu_recurrent_gated_delta_rule"]
        assert {dtype for dtype, _ in run.seen} == {torch.bfloat16}
    else:
        assert not run.calls["npu_recurrent_gated_delta_rule"]
        assert run.seen == {(torch.float32, True)}
