"""Run functions in fresh processes of a vLLM line.

Importing vLLM costs more than running a tiny model. So one process a line imports it, and forks for each call.
"""

import gc
import importlib
import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

ROOT = Path(__file__).parents[2]
OLDER, PINNED = "0.33.0", "0.36.0"

ON_NPU = os.environ.get("GRAFT_TEST_DEVICE") == "npu"
ENVIRONMENT = {
    "GRAFT_DEVICE": "" if ON_NPU else "host",
    "OMP_NUM_THREADS": "1",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    # Everything stays on this machine.
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Without it, Ray swaps 127.0.0.1 for an outside address.
}
PRELOADED = [
    "vllm.entrypoints.llm",
    "vllm.compilation.backends",
    "vllm.model_executor.models.qwen3_5",
    "vllm.v1.worker.gpu.model_runner",
    "vllm.v1.worker.gpu_worker",
]


def environment(version, **changes):
    folders = [Path(sys.prefix, "lines", version), ROOT] if version == OLDER else [ROOT]
    return os.environ | ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(map(str, folders))} | changes


class CallError(Exception):
    """The function raised. The message ends in its traceback."""


class Line:
    def __init__(self, version, **env):
        self.version = version
        self._process = subprocess.Popen(
            [sys.executable, "-m", "tests.graft_npu.lines"],
            env=environment(version, **env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def call(self, function, *args, env=None, **kwargs):
        """The function's result. What it prints is printed here, for pytest to capture."""
        with tempfile.TemporaryDirectory() as folder:
            pickle.dump((folder, env or {}, pickle.dumps((function, args, kwargs))), self._process.stdin)
            self._process.stdin.flush()
            status = pickle.load(self._process.stdout)
            print(log := Path(folder, "log").read_text(errors="replace"))
            if status:
                raise CallError(log[-20_000:])
            return pickle.loads(Path(folder, "result").read_bytes())

    def close(self):
        self._process.communicate()


def _serve():
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    for module in PRELOADED:
        importlib.import_module(module)
    # Until its cache is warm, vLLM starts an interpreter to inspect each architecture.
    sys.modules["vllm.model_executor.models.registry"]._run_in_subprocess = lambda inspect: inspect()
    # Asking whether there is a GPU was enough for torch to mark our forks, and vLLM would spawn its workers.
    sys.modules["torch.cuda"]._is_in_bad_fork = lambda: False
    gc.collect = lambda *generation: 0  # Half of a tiny engine's time, in a process about to end.
    gc.freeze()
    while sys.stdin.buffer.peek():
        child = multiprocessing.get_context("fork").Process(target=_run, args=pickle.load(sys.stdin.buffer))
        child.start()
        child.join()
        pickle.dump(child.exitcode, replies)


def _run(folder, env, call):
    log = os.open(Path(folder, "log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.environ.update(env)
    try:
        function, args, kwargs = pickle.loads(call)
        Path(folder, "result").write_bytes(pickle.dumps(function(*args, **kwargs)))
    except BaseException:
        traceback.print_exc()
        sys.exit(1)


if __name__ == "__main__":
    _serve()
