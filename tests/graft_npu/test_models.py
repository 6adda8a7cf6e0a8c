"""In float32, every architecture gives transformers' greedy tokens, with chunked prefill in ragged batches."""

import pytest
import torch
import transformers
from PIL import Image

from graft_npu.support import ARCHITECTURES
from tests.graft_npu.engines import MTP, PROMPTS, V1, V2, generate, prompt
from tests.graft_npu.lines import OLDER
from tests.graft_npu.models import CONFIGS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "v2_by_default"),
    [
        ("llama3", False),
        ("qwen3", True),
        ("qwen3-moe", True),
        ("qwen3-next", False),
        ("qwen3.5", False),
        ("qwen3.5-moe", True),
    ],
)
def test_greedy_tokens_equal_transformers(line, tiny, name, v2_by_default):
    model = tiny(name)
    run = line.call(generate, model.path, [(tokens, {"logprobs": 5}) for tokens in PROMPTS])
    assert run.tokens() == model.greedy(PROMPTS, run.tokens())
    assert model.logprob_error(PROMPTS, run.outputs[0]) < 1e-3
    assert len({token for tokens in run.tokens() for token in tokens}) > 40, "the model only repeats itself"
    assert run.runners == [V1 if line.version == OLDER and not v2_by_default else V2]
    assert not run.calls["npu_fused_infer_attention_score"], "Ascend's attention refuses float32"


def test_every_architecture_that_we_allow_has_a_model():
    assert {architecture for architecture, _ in CONFIGS.values()} == ARCHITECTURES


def test_an_image_with_speculation(runner, tiny):
    model, text = tiny("qwen3.5-moe-vision"), "What is <|vision_start|><|image_pad|><|vision_end|> a picture of?"
    image = Image.effect_mandelbrot((96, 64), (-2, -1, 1, 1), 50).convert("RGB")
    request = {"prompt": text, "multi_modal_data": {"image": image}}
    options = {"skip_tokenizer_init": False, "limit_mm_per_prompt": {"image": 1, "video": 0}}
    run = runner.generate(model.path, [request, prompt(130)], **options, **MTP)

    inputs = transformers.AutoProcessor.from_pretrained(model.path)(images=image, text=text, return_tensors="pt")
    with torch.inference_mode():
        expected = model.reference.generate(**inputs, max_new_tokens=20)[0, -20:].tolist()
    assert run.tokens() == [expected, *model.greedy([prompt(130)], run.tokens()[1:])]
    assert run.acceptance[0]
