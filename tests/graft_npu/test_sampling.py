"""Sampling and its parameters. The reference for our stand-ins is upstream's own kernels, in Triton's interpreter."""

import math
from collections import Counter

import pytest
import torch

from graft_npu.runner.sampling import draw, uniform
from tests.graft_npu.conftest import Runner
from tests.graft_npu.engines import MTP, PROMPTS, generate, prompt
from tests.graft_npu.lines import OLDER, ON_NPU, PINNED, Line


def assert_distributed(tokens, probabilities):
    """Each token's count is within five standard deviations."""
    counts, draws = Counter(tokens), len(tokens)
    for token, chance in enumerate(probabilities.tolist()):
        assert abs(counts[token] - draws * chance) <= 5 * math.sqrt(draws * chance * (1 - chance)) + 2 * (chance > 0)


@pytest.mark.parametrize("varying", ["seed", "high bits of the seed", "position"])
def test_draws_follow_the_distribution(varying):
    probabilities, count = torch.tensor([0, 0.5, 0.001, 0, 0.3, 0.199, 0]), torch.arange(100_000)
    seeds = {"seed": count - 50_000, "high bits of the seed": count << 32, "position": count * 0}[varying]
    uniforms = uniform(seeds, count * (varying == "position"))
    assert_distributed(draw(probabilities.log().expand(len(count), -1), uniforms).tolist(), probabilities)
    assert abs(torch.corrcoef(torch.stack([uniforms[1:], uniforms[:-1]]))[0, 1]) < 0.02


def test_the_ends_of_the_range_draw_possible_tokens():
    logits = torch.tensor([0, 0.25, 0.75, 0]).log().expand(2, -1)
    assert draw(logits, torch.tensor([0.0, 1.0])).tolist() == [1, 2]


@pytest.mark.slow
def test_sampled_drafts_keep_the_models_distribution(runner, tiny):
    """The first token is drawn plainly, and the second against a draft."""
    model, tokens, options = tiny("qwen3.5"), PROMPTS[0], {"temperature": 0.7, "top_k": 3, "max_tokens": 3}
    requests = [(tokens, options | {"seed": seed}) for seed in range(300)]
    run = runner.generate(model.path, requests, requests[:8], [(tokens, options)] * 16, max_num_seqs=16, **MTP)

    def chances(*so_far):
        logits = model.logits(tokens, [*so_far, 0])[-1] / 0.7
        return logits.masked_fill(logits < logits.topk(3).values[-1], -math.inf).softmax(0)

    assert_distributed([output[0] for output in run.tokens()], chances())
    for first in {output[0] for output in run.tokens()}:
        assert_distributed([output[1] for output in run.tokens() if output[0] == first], chances(first))
    assert run.acceptance[0]
    assert run.tokens(1) == run.tokens()[:8], "a seed gives the same tokens in another batch"
    assert len(set(map(tuple, run.tokens(2)))) > 1


@pytest.mark.slow
def test_a_seed_gives_the_same_tokens_however_its_prompt_is_chunked(runner, tiny):
    seeded, others = (PROMPTS[3], {"temperature": 1, "seed": 5}), [PROMPTS[0], prompt(80)]
    run = runner.generate(tiny("qwen3.5").path, [seeded], [*others, seeded])
    assert run.tokens(0)[0] == run.tokens(1)[-1]


def every_parameter(plain):
    """Requests whose parameters bite on the tokens that the model gives without them."""
    from vllm.sampling_params import StructuredOutputsParams

    changes = [
        {"prompt_logprobs": 2},
        {"repetition_penalty": 0.4, "frequency_penalty": -1.5, "presence_penalty": 0.4},
        {"logit_bias": {plain.tokens[0]: -50, 7: 2.5}},
        {"allowed_token_ids": [3, 14, 15, 92]},
        {"min_tokens": 4, "stop_token_ids": plain.tokens[1:3]},
        {"bad_words": ["ba", "cc", "aaa", "bbb", "acb"], "allowed_token_ids": [64, 65, 66]},
        {"structured_outputs": StructuredOutputsParams(regex="[a-f]{3}-[0-9]{3}"), "ignore_eos": False},
        {"logprob_token_ids": [1, 2, 3], "logprobs": 3},
        {"temperature": 0.5, "min_p": 0.3, "top_p": 0.9, "top_k": 20, "max_tokens": 1},
    ]
    return [(PROMPTS[0], {"max_tokens": 8, "logprobs": 8} | change) for change in changes]


def run_every_parameter(path, plain, upstreams_kernels):
    from vllm.triton_utils import HAS_TRITON

    from graft_npu.platform import NpuPlatform

    assert HAS_TRITON, "as with triton-ascend, until our patches are applied"
    if upstreams_kernels:
        del NpuPlatform.register_triton_kernel_overrides
    options = {"skip_tokenizer_init": False, "logprobs_mode": "processed_logprobs", "max_num_seqs": 6}
    return generate(path, every_parameter(plain), **options, **MTP)


@pytest.mark.slow
@pytest.mark.skipif(ON_NPU, reason="Triton's interpreter runs on the CPU")
def test_parameters_and_drafts_equal_upstreams_kernels(lines, tiny):
    path = tiny("qwen3.5").path
    (plain,) = lines(PINNED).call(generate, path, PROMPTS[:1]).outputs[0]
    line = Line(PINNED, TRITON_INTERPRET="1", CUDA_VISIBLE_DEVICES="")
    try:
        ours, theirs = (line.call(run_every_parameter, path, plain, upstream) for upstream in (False, True))
    finally:
        line.close()

    assert ours.tokens() == theirs.tokens()
    assert ours.acceptance == theirs.acceptance
    assert [tokens == plain.tokens[:8] for tokens in ours.tokens()[:8]] == [True, *[False] * 6, True]
    for mine, reference in zip(ours.outputs[0], theirs.outputs[0], strict=True):
        steps = zip(mine.logprobs + mine.prompt_logprobs, reference.logprobs + reference.prompt_logprobs, strict=True)
        for step, expected in steps:
            assert possible(step) == pytest.approx(possible(expected), abs=1e-4)


def run_what_the_older_line_takes(path, plain, **options):
    refused = {"logit_bias", "logprob_token_ids"} if options else set()
    greedy = every_parameter(plain)[:-1]  # The runners seed their draws differently.
    requests = [(tokens, changes) for tokens, changes in greedy if refused.isdisjoint(changes)]
    return generate(path, requests, skip_tokenizer_init=False, **options).tokens()


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, MTP], ids=["plain", "mtp"])
def test_parameters_give_the_same_tokens_on_the_older_line(lines, tiny, options):
    pytest.importorskip("lmformatenforcer", reason="vLLM 0.33 imports it for any grammar")
    path = tiny("qwen3.5").path
    (plain,) = lines(PINNED).call(generate, path, PROMPTS[:1]).outputs[0]
    runners = [Runner(lines(PINNED), v2=True), Runner(lines(OLDER), v2=True), Runner(lines(OLDER), v2=False)]
    expected, *older = (runner.call(run_what_the_older_line_takes, path, plain, **options) for runner in runners)
    assert older == [expected] * 2


def possible(logprobs):
    return {token: logprob for token, logprob in logprobs.items() if logprob > -math.inf}
