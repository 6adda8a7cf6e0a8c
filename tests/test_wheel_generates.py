"""Host mode from the wheel, outside the checkout, in an environment that borrows vLLM and torch from this one."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.graft_npu import models
from tests.graft_npu.engines import PROMPTS
from tests.graft_npu.lines import ENVIRONMENT
from tests.test_install import PIP, wheel  # noqa: F401

pytestmark = pytest.mark.slow

SCRIPT = """
import json, sys
from vllm import LLM, SamplingParams
from vllm.platforms import current_platform

model, prompts = sys.argv[1], json.loads(sys.argv[2])
llm = LLM(model, dtype="float32", max_num_seqs=4, kv_cache_memory_bytes=2**25)
answers = llm.generate(prompts, SamplingParams(temperature=0, max_tokens=8, ignore_eos=True), use_tqdm=False)
report = {
    "tokens": [list(answer.outputs[0].token_ids) for answer in answers],
    "platform": type(current_platform).__module__,
    "files": [sys.modules[package].__file__ for package in ("graft", "graft_npu", "graft_kernels")],
}
with open("report.json", "w") as file:
    json.dump(report, file)
"""


def test_host_mode_generates(wheel, tmp_path):  # noqa: F811
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    subprocess.run([*PIP, "--python", venv / "bin/python", "install", "--no-deps", wheel], check=True)
    # Python runs no .pth file in a folder that is added so, and that leaves the editable install out.
    (site_packages,) = venv.glob("lib/*/site-packages")
    (site_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    model, prompts = models.build("qwen3", tmp_path / "model"), PROMPTS[:3]
    command = [venv / "bin/python", "-I", "-c", SCRIPT, model.path, json.dumps(prompts)]
    subprocess.run(command, cwd=tmp_path, env=os.environ | ENVIRONMENT | {"GRAFT_DEVICE": "host"}, check=True)

    report = json.loads((tmp_path / "report.json").read_text())
    assert {Path(file).parents[1] for file in report["files"]} == {site_packages}
    assert report["platform"] == "graft_npu.platform"
    assert [len(tokens) for tokens in report["tokens"]] == [8] * 3
    assert report["tokens"] == model.greedy(prompts, report["tokens"])
