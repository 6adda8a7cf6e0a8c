"""Times `sync` against a cold `check` of the same range, and counts the analyses and git processes that it takes.

With no arguments it walks 1,000 generated commits, 40 of which rename something that a generated plugin calls.
For real history: benchmarks/sync.py --plugin REPOSITORY --upstream CLONE --to REV. The repository is not changed.
"""

import argparse
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from main2main.analyzer import Analyzer
from main2main.project import open_project
from main2main.settings import Settings
from main2main.steps.walk import sync

COMMITS, AFFECTING = 1000, 40
MODULES, FUNCTIONS, PLUGIN_FILES = 1500, 20, 300
IDENTITY = {"user.name": "Benchmark", "user.email": "benchmark@example.org"}


def git(folder: Path, *arguments: object, stdin: str = "") -> str:
    command = ["git", "-C", str(folder), *map(str, arguments)]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def repository(folder: Path, commits: Iterator[dict[str, str]]) -> Path:
    git(folder.parent, "init", "-q", "-b", "main", folder)
    stream = []
    for files in commits:
        stream.append("commit refs/heads/main\ncommitter B <b@example.org> 0 +0000\ndata 6\nChange\n")
        stream += (f"M 100644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items())
    git(folder, "fast-import", "--quiet", stdin="".join(stream))
    return folder


def history() -> Iterator[dict[str, str]]:
    """The plugin uses the first function of the first modules, so only a rename of one of those affects it."""
    chance = random.Random(0)
    names = [[f"compute_{module}_{number}" for number in range(FUNCTIONS)] for module in range(MODULES)]

    def files(*modules: int) -> dict[str, str]:
        body = "def {}(batch, scale=1):\n    total = sum(batch) * scale\n    return total + {}\n\n\n"
        return {
            f"vllm/part_{module}.py": "".join(body.format(name, number) for number, name in enumerate(names[module]))
            for module in modules
        }

    yield {"vllm/__init__.py": "", **files(*range(MODULES))}
    affecting = set(chance.sample(range(COMMITS), AFFECTING))
    for commit in range(COMMITS):
        module = chance.randrange(PLUGIN_FILES if commit in affecting else MODULES)
        names[module][0 if commit in affecting else chance.randrange(1, FUNCTIONS)] += "_next"
        yield files(module)


def generated(folder: Path) -> tuple[Path, Path]:
    upstream = repository(folder / "upstream", history())
    user = "from vllm.part_{0} import compute_{0}_0\n\n\ndef run(batch):\n    return compute_{0}_0(batch, scale=2)\n"
    files = {f"vllm_toy/user_{number}.py": user.format(number) for number in range(PLUGIN_FILES)}
    files |= {"vllm_toy/__init__.py": "", "vllm_commit.txt": git(upstream, "rev-parse", f"main~{COMMITS}")}
    return repository(folder / "generated", iter([files])), upstream


def measure(command: str, settings: Settings, cache: Path) -> dict[str, float]:
    """Runs in a process of its own, with an empty cache."""
    os.environ["XDG_CACHE_HOME"] = str(cache)
    counts: Counter[str] = Counter()
    sys.addaudithook(lambda event, _: counts.update([event]) if event == "subprocess.Popen" else None)
    check = Analyzer.check

    def counted(*arguments: Any, **options: Any) -> Any:
        counts["checks"] += 1
        return check(*arguments, **options)

    Analyzer.check = counted
    began, cpu = time.perf_counter(), sum(os.times()[:4])
    project = open_project(settings)
    if command == "check":
        project.analyzer.check(project.plugin, project.start, project.target, release=project.release)
    else:
        steps = sync(project).steps
        counts.update(steps=len(steps), commits=sum(step.upstream_commits for step in steps))
    return {**counts, "wall": time.perf_counter() - began, "cpu": sum(os.times()[:4]) - cpu}


def real_input(description: str | None) -> argparse.Namespace:
    """The flags that put real history in the place of the generated."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--plugin", type=Path)
    parser.add_argument("--upstream", type=Path)
    parser.add_argument("--to")
    options = parser.parse_args()
    if (options.plugin is None) != (options.upstream is None):
        parser.error("--plugin and --upstream go together")
    return options


def main() -> None:
    options = real_input(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        plugin, upstream = (options.plugin, options.upstream) if options.plugin else generated(folder)
        git(
            folder,
            "clone",
            "-q",
            *(f"--config={key}={value}" for key, value in IDENTITY.items()),
            plugin.resolve(),
            "copy",
        )
        settings = Settings(plugin=folder / "copy", upstream=str(upstream), to=options.to, keep_going=True)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            check, walk = (pool.submit(measure, each, settings, folder / each).result() for each in ("check", "sync"))

    print(f"{walk['commits']} upstream commits, {walk['steps']} steps")
    print(f"{'':6}{'wall':>9}{'CPU':>9}{'checks':>8}{'git processes':>15}")
    for name, row in (("check", check), ("sync", walk)):
        print(f"{name:6}{row['wall']:8.1f}s{row['cpu']:8.1f}s{row['checks']:8}{row['subprocess.Popen']:15}")
    print(f"sync takes {walk['cpu'] / check['cpu']:.1f} times the CPU of check")


if __name__ == "__main__":
    main()
