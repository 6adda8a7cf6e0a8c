"""Requests that arrive at any step, share prefixes and outgrow the cache still get transformers' tokens."""

import random

import pytest

from tests.graft_npu.engines import GREEDY, MTP, engine, prompt
from tests.graft_npu.lines import OLDER, ON_NPU

pytestmark = pytest.mark.slow


def serve_at_random(path, seed, **options):
    """The prompts, their tokens, and how often a request was preempted."""
    from vllm import SamplingParams

    chance, prompts, outputs = random.Random(seed), [], {}
    with engine(path, prefix_cache_retention_interval=None, **options) as llm:
        while len(outputs) < 24:
            if len(prompts) < 24 and chance.random() < 0.4:
                earlier = [prompts[index] + tokens for index, tokens in outputs.items()]
                length = chance.choice([1, 2, 4, 60, 110, 124, 127, 128, 129, 250, 257])
                prompts.append(chance.choice([prompt(300, chance.randrange(3)), *earlier[-2:]])[:length])
                parameters = SamplingParams(**GREEDY | {"max_tokens": chance.randint(1, 30)})
                llm.llm_engine.add_request(str(len(prompts) - 1), {"prompt_token_ids": prompts[-1]}, parameters)
            if llm.llm_engine.has_unfinished_requests():
                finished = (request for request in llm.llm_engine.step() if request.finished)
                outputs |= {int(request.request_id): list(request.outputs[0].token_ids) for request in finished}
        preemptions = next(metric.value for metric in llm.get_metrics() if metric.name == "vllm:num_preemptions")
    return prompts, [outputs[index] for index in range(24)], preemptions


@pytest.mark.parametrize(
    "options", [{"num_gpu_blocks_override": 16}, {"num_gpu_blocks_override": 24, **MTP}], ids=["plain", "mtp"]
)
def test_a_busy_engine(runner, tiny, options):
    model = tiny("qwen3.5")
    prompts, tokens, preemptions = runner.call(serve_at_random, model.path, seed=3, **options)
    assert tokens == model.greedy(prompts, tokens)
    assert preemptions


@pytest.mark.skipif(ON_NPU, reason="on a device it depends on when a copy lands")
def test_the_v1_runner_mixes_up_requests_without_our_patch(lines, tiny):
    model = tiny("qwen3.5")

    def right(disabled):
        options = {"env": {"GRAFT_DISABLE": disabled}, "num_gpu_blocks_override": 32, **MTP}
        prompts, tokens, _ = lines(OLDER).call(serve_at_random, model.path, seed=0, **options)
        return tokens == model.greedy(prompts, tokens)

    assert right("")
    assert not right("*._prepare_inputs,*._update_states_after_model_execute")
