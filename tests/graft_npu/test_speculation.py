"""Draft models and EAGLE heads. MTP is in test_recurrent_state.py."""

import importlib.util
import sys

import pytest

from tests.graft_npu import models
from tests.graft_npu.conftest import Runner
from tests.graft_npu.engines import MTP, PROMPTS, generate, prompt
from tests.graft_npu.lines import OLDER, CallError

pytestmark = pytest.mark.slow


def drafting(method, model):
    return {"speculative_config": {"method": method, "model": model, "num_speculative_tokens": 3}}


@pytest.fixture(scope="module")
def drafter(tiny, tmp_path_factory):
    return models.first_layer_of(tiny("qwen3"), tmp_path_factory.mktemp("drafter"))


def drafts_kept(target, drafter, tokens):
    """How many drafts a faultless engine keeps on its way to 20 tokens."""
    truth = target.continuation(tokens, 24)
    right = [guess == token for guess, token in zip(*drafter.greedy([tokens], [truth]), truth, strict=True)]
    done, kept = 1, 0
    while done < 20:
        run = [*right[done : done + 3], False].index(False)
        done, kept = done + run + 1, kept + run
    return kept


def test_a_draft_model(runner, tiny, drafter):
    """Wrong inputs for the drafter would leave the output as it is, and show only in the drafts kept."""
    model, prompts = tiny("qwen3"), [prompt(length, seed=length) for length in (1, 5, 33, 120)]
    run = runner.generate(model.path, prompts, **drafting("draft_model", drafter.path))
    assert run.tokens() == model.greedy(prompts, run.tokens())
    kept, drafted = run.acceptance
    assert 10 < kept == sum(drafts_kept(model, drafter, tokens) for tokens in prompts) < drafted


def test_eagle3_up_to_the_models_length(runner, tiny, tmp_path):
    model, prompts = tiny("qwen3"), [*PROMPTS[:4], prompt(500)]
    run = runner.generate(model.path, prompts, **drafting("eagle3", models.eagle3_head(model, tmp_path)))
    assert run.tokens() == model.greedy(prompts, run.tokens())
    assert len(run.tokens()[-1]) == 12
    assert run.acceptance[1]


def test_a_multimodal_target_with_a_draft_model_warns_and_goes_on(line, tiny, drafter, capsys):
    model = tiny("qwen3.5-vision")
    options = {"skip_tokenizer_init": False, "limit_mm_per_prompt": {"image": 1, "video": 0}}
    run = line.call(generate, model.path, PROMPTS[:4], **options, **drafting("draft_model", drafter.path))
    assert run.tokens() == model.greedy(PROMPTS[:4], run.tokens())
    assert any(
        "WARNING" in text and "support" in text and "multimodal" in text for text in capsys.readouterr().out.split("\n")
    )


def remove_the_proposer():
    sys.modules["vllm.v1.spec_decode.draft_model"] = None
    assert importlib.util.find_spec("vllm.v1.spec_decode.draft_model") is None


def remove_the_proposer_and_our_override():
    from graft_npu.v1 import draft_model

    remove_the_proposer()
    draft_model.make_optional = lambda: None


def test_the_draft_model_proposer_is_optional(lines, tiny):
    model, v1 = tiny("qwen3.5"), Runner(lines(OLDER), v2=False)
    run = v1.generate(model.path, PROMPTS[:2], before=remove_the_proposer, **MTP)
    assert run.tokens() == model.greedy(PROMPTS[:2], run.tokens())
    assert run.acceptance[0]
    with pytest.raises(CallError, match=r"ModuleNotFoundError: .*draft_model"):
        v1.generate(model.path, before=remove_the_proposer_and_our_override, **MTP)


def forget_the_hook():
    from graft_npu.platform import NpuPlatform

    del NpuPlatform.check_runner_kv_caches_multi_layer


def test_a_draft_layer_shares_its_index_only_through_our_hook(lines, tiny):
    """Only the V1 runner still calls `bind_kv_cache`."""
    with pytest.raises(CallError, match="Multiple attention layers with the same layer index"):
        Runner(lines(OLDER), v2=False).generate(tiny("qwen3.5").path, before=forget_the_hook, **MTP)
