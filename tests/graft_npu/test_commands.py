"""What a user starts, each in an interpreter of its own."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import requests

from tests.graft_npu.engines import PROMPTS
from tests.graft_npu.lines import OLDER, PINNED, ROOT, environment

pytestmark = pytest.mark.slow

BIN = Path(sys.executable).parent


def run(*command, version=PINNED):
    done = subprocess.run(command, env=environment(version), cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_example():
    printed = run(sys.executable, "examples/generate.py")
    assert "Paris" in printed
    assert "applied" in printed
    assert "failed" not in printed


@pytest.mark.parametrize("version", [PINNED, OLDER])
def test_doctor(version):
    patches = json.loads(run(BIN / "graft", "doctor", "graft_npu", "--format", "json", version=version))["patches"]
    assert {patch["state"] for patch in patches} <= {"applied", "skipped"}
    assert sum(patch["state"] == "applied" for patch in patches) > 30


@pytest.mark.parametrize(
    "command",
    [["audit", "--to", PINNED], ["audit", "--to", OLDER], ["check", "--from", OLDER, "--to", PINNED]],
    ids=" ".join,
)
def test_main2main_finds_nothing_in_our_own_code(command):
    """Tests are left out: they choose the line that a function runs on, where no guard shows it."""
    findings = json.loads(run(BIN / "main2main", *command, "--exclude", "tests", "--format", "json"))["findings"]
    assert [finding for finding in findings if command[0] == "audit" or finding["severity"] == "break"] == []


@pytest.mark.parametrize("version", [PINNED, OLDER])
def test_serve(tiny, version):
    model = tiny("qwen3.5")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --dtype float32 --max-num-seqs 4 --kv-cache-memory-bytes 32M".split()
    env = environment(version, VLLM_ENABLE_V1_MULTIPROCESSING="1")
    with subprocess.Popen([BIN / "vllm", "serve", model.path, *options], env=env) as server:
        try:
            while not listening(port):
                assert server.poll() is None
                time.sleep(0.2)
            body = {"prompt": PROMPTS[:3], "temperature": 0, "ignore_eos": True, "return_token_ids": True}
            answer = requests.post(f"http://127.0.0.1:{port}/v1/completions", json=body, timeout=120)
        finally:
            server.terminate()
    tokens = [choice["token_ids"] for choice in answer.json()["choices"]]
    assert [len(output) for output in tokens] == [16] * 3
    assert tokens == model.greedy(PROMPTS[:3], tokens)


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
