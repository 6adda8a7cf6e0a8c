"""Which model runner is the default. The engine tests check that every process then uses it."""

import pickle
from types import SimpleNamespace

import pytest

from graft_kernels import npu
from graft_npu.v1 import choice
from tests.graft_npu.engines import MTP, SMALL
from tests.graft_npu.lines import OLDER


@pytest.fixture(autouse=True)
def host(monkeypatch):
    monkeypatch.setenv("GRAFT_DEVICE", "host")


def v2(architecture="Qwen3ForCausalLM", lora=None, method=None, per_batch_size=None):
    speculation = method and SimpleNamespace(
        method=method, num_speculative_tokens_per_batch_size=per_batch_size, enable_adaptive_verification=False
    )
    model = SimpleNamespace(architecture=architecture)
    config = SimpleNamespace(model_config=model, lora_config=lora, speculative_config=speculation)
    return choice.v2_by_default(config)


def test_architectures():
    listed = ["Qwen3", "Qwen3Moe", "MiniMaxM2", "DeepseekV3", "DeepseekV32", "GlmMoeDsa", "DeepseekV4", "Qwen3_5Moe"]
    assert all(v2(f"{name}ForCausalLM") for name in listed)
    assert not any(v2(f"{name}ForCausalLM") for name in ["Llama", "Qwen3Next", "Qwen3_5", "DeepseekV2"])
    assert not v2("Qwen3_5MoeForConditionalGeneration")


def test_features():
    assert all(v2(method=method) for method in ["eagle3", "mtp", "dflash", "dspark"])
    assert not any(v2(method=method) for method in ["eagle", "ngram", "draft_model"])
    assert not v2(method="mtp", per_batch_size=[(1, 8, 3)])
    assert not v2(lora=object())


def test_without_triton(monkeypatch):
    monkeypatch.setattr(choice, "find_spec", lambda name: None)
    assert not v2()


@pytest.mark.parametrize(("chip", "expected"), [("Ascend310P3", False), ("Ascend910B3", True)])
def test_chips(monkeypatch, chip, expected):
    monkeypatch.setattr(npu.runtime(), "get_device_name", lambda device: chip)
    assert v2() == expected


def choices(path):
    """In the front end; in a worker that lacks the variable; and in the copy made for the draft model."""
    import os

    from vllm import EngineArgs
    from vllm.config import replace

    config = EngineArgs(path, **SMALL, **MTP).create_engine_config()
    chosen = config.use_v2_model_runner
    os.environ.pop("VLLM_USE_V2_MODEL_RUNNER", None)
    draft = replace(config, model_config=config.speculative_config.draft_model_config)
    return {chosen, pickle.loads(pickle.dumps(config)).use_v2_model_runner, draft.use_v2_model_runner}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "env", "expected"),
    [
        ("qwen3.5-moe", {}, True),
        ("qwen3.5", {}, False),
        ("qwen3.5-moe", {"VLLM_USE_V2_MODEL_RUNNER": "0"}, False),
        ("qwen3.5", {"VLLM_USE_V2_MODEL_RUNNER": "1"}, True),
        ("qwen3.5-moe", {"GRAFT_DISABLE": "*use_v2_model_runner"}, False),
    ],
)
def test_all_agree(lines, tiny, name, env, expected):
    assert lines(OLDER).call(choices, tiny(name).path, env=env) == {expected}
