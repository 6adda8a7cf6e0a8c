"""Times `main2main check` beside ty, on releases from PyPI.

ty names what a range breaks only by running at both of its ends, so its time is the sum of two runs. It gets the files
laid out beforehand. It is timed in this environment, which has torch as a plugin's does, and in an empty one,
which is its fastest case.
"""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import main2main
from main2main.upstream.wheels import Index

CASES = [  # vllm-ascend, and the vLLM range
    ("0.13.0", "0.13.0", "0.14.0"),
    ("0.18.0", "0.18.0", "0.19.0"),
    ("0.18.0", "0.18.0", "0.24.0"),
]
ROUNDS = 3
BIN = Path(sys.executable).parent
type Commands = Sequence[Sequence[str | Path]]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """Of the largest process."""


def measure(commands: Commands, folder: Path, cache: Path) -> Cost:
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    start, cpu, peak = time.perf_counter(), 0.0, 0
    for command in commands:
        with tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            errors.seek(0)
            if b"Traceback" in (said := errors.read()) or process.returncode not in (0, 1):
                sys.exit(f"{command} failed:\n{said.decode()}")
        cpu, peak = cpu + usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss)
    return Cost(time.perf_counter() - start, cpu, peak / 1024)


def download(package: str, version: str, folder: Path) -> None:
    index = Index(package)
    for name, content in index.sources(index.wheels()[version]).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def lay_out(package: str, version: str, scratch: Path) -> Path:
    folder = scratch / f"{package}-{version}"
    if not folder.exists():
        # A child's peak memory starts at its parent's, so this process must stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(download, package, version, folder).result()
    return folder


def compare(plugin_version: str, start: str, end: str, scratch: Path) -> None:
    plugin, cache = lay_out("vllm_ascend", plugin_version, scratch), scratch / "cache"
    check: Commands = [
        [BIN / "main2main", "check", "--upstream", "pypi", "--from", start, "--to", end, "--format", "json"]
    ]
    ends = [lay_out("vllm", version, scratch) for version in (start, end)]

    def ty(environment: Path) -> Commands:
        options: list[str | Path] = ["--python", environment, "--output-format", "concise"]
        return [[BIN / "ty", "check", "vllm_ascend", *options, "--extra-search-path", folder] for folder in ends]

    def forget(keep: str = "") -> None:
        for entry in cache.glob("main2main/*"):
            if not (keep and entry.name.startswith(keep)):
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()

    rows: dict[str, tuple[Callable[[], None], Commands]] = {
        "ty at both ends": (lambda: None, ty(BIN.parent)),
        "ty, with nothing installed": (lambda: None, ty(scratch / "empty")),
        "check, empty cache, downloading": (forget, check),
        "check, releases downloaded": (lambda: forget(keep="pypi"), check),
        "check, filled cache": (lambda: None, check),
    }
    costs: dict[str, list[Cost]] = {name: [] for name in rows}
    for _ in range(ROUNDS):
        for name, (prepare, commands) in rows.items():
            prepare()
            costs[name].append(measure(commands, plugin, cache))

    print(f"\nvllm-ascend {plugin_version}, vLLM {start} to {end}, median of {ROUNDS}")
    print(f"{'':32}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}{'wall / ty':>11}")
    baseline = statistics.median(cost.seconds for cost in costs["ty at both ends"])
    for name, runs in costs.items():
        wall = statistics.median(run.seconds for run in runs)
        cpu = statistics.median(run.cpu_seconds for run in runs)
        print(f"{name:32}{wall:8.2f}{cpu:8.2f}{max(run.megabytes for run in runs):9.0f}{wall / baseline:11.2f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # An installed package has its bytecode; an editable one may not.
        compileall.compile_dir(Path(main2main.__file__).parent, quiet=1)
        venv.create(Path(scratch, "empty"))
        for case in CASES:
            compare(*case, Path(scratch))


if __name__ == "__main__":
    main()
