"""Times every command at a usual size, and with ten times the plugin, the range, the findings or the patches.

It takes the generated history of benchmarks/sync.py, and fails if ten times the job takes over ten times the CPU.
"""

import sys
import tempfile
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks import sync
from benchmarks.check import BIN, Cost, measure
from main2main.settings import FORMATS

USUAL = {"MODULES": 3000, "PLUGIN_FILES": 300, "COMMITS": 250, "AFFECTING": 10}
TENFOLD = {"plugin": "PLUGIN_FILES", "range": "COMMITS", "findings": "AFFECTING"}
PATCHES = 200
type Column = dict[str, Cost]


def generate(folder: Path, size: Mapping[str, int]) -> tuple[Path, Path]:
    with mock.patch.multiple(sync, **size):
        return sync.generated(folder)


def main2main(folder: Path, size: Mapping[str, int]) -> Iterator[tuple[str, Cost]]:
    folder.mkdir()
    # A child's peak memory starts at its parent's, so this process must stay small.
    with ProcessPoolExecutor(1) as pool:
        plugin, upstream = pool.submit(generate, folder, size).result()
    pin = sync.git(plugin, "show", "main:vllm_commit.txt")
    identity = [f"--config={key}={value}" for key, value in sync.IDENTITY.items()]
    copies = {state: folder / state for state in ("cold", "warm")}
    for copy in copies.values():
        sync.git(folder, "clone", "-q", *identity, plugin, copy)

    def run(command: str, state: str, *flags: str) -> Cost:
        line: list[str | Path] = [BIN / "main2main", *command.split(), "--upstream", upstream, *flags]
        return measure([line], copies[state], folder / f"cache of {command}")

    def twice(command: str, *flags: str) -> Iterator[tuple[str, Cost]]:
        return ((f"{command}, {state}", run(command, state, *flags)) for state in copies)

    yield "--help", measure([[BIN / "main2main", "--help"]], folder, folder)
    yield from twice("check")
    for name in FORMATS[1:]:
        yield f"check --format {name}, warm", run("check", "warm", "--format", name)
    yield from twice("audit", "--to", "main")
    yield from twice("sync", "--release", pin)  # With a release to keep working, each rewrite leaves a shim.
    yield from twice("shims list")
    yield from twice("shims prune", "--oldest", "main")
    yield "init", run("init", "cold")


def graft(folder: Path, patches: int) -> Iterator[tuple[str, Cost]]:
    """Ten functions to a module, a third each replaced, wrapped and edited."""
    folder.mkdir()
    ways = [
        "replace({!r}, by=lambda x: x, why='To be timed.')",
        "wrap({!r}, by=lambda original, x: original(x), why='To be timed.')",
        "edit({!r}, old='x + 1', new='x + 2', why='To be timed.')",
    ]
    lines = ["from graft import Registry", "patches = Registry('toy')"]
    for number in range(patches):
        with (folder / f"part_{number // 10}.py").open("a") as module:
            module.write(f"def compute_{number}(x):\n    return x + 1\n")
        lines.append("patches." + ways[number % 3].format(f"part_{number // 10}:compute_{number}"))
    (folder / "toy.py").write_text("\n".join(lines))
    yield "--help", measure([[BIN / "graft", "--help"]], folder, folder)
    for command in ("status", "status --format json", "doctor", "doctor --format json"):
        yield command, measure([[BIN / "graft", *command.split(), "toy:patches"]], folder, folder)


def show(program: str, usual: Column, tenfold: Mapping[str, Column]) -> float:
    """Prints a Markdown table, and returns the largest factor in it."""
    print(f"\n| `{program}` | Usual | " + " | ".join(f"10x {name}" for name in tenfold) + " | Worst |")
    print("|---" * (len(tenfold) + 3) + "|")
    factors = {}
    for command, base in usual.items():
        costs = [base, *(column[command] for column in tenfold.values())]
        factors[command] = max(cost.cpu_seconds for cost in costs) / base.cpu_seconds
        cells = " | ".join(f"{cost.cpu_seconds:.2f} s, {cost.megabytes:.0f} MB" for cost in costs)
        print(f"| {command} | {cells} | {factors[command]:.1f}x |", flush=True)
    return max(factors.values())


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        few, many = (dict(graft(folder / str(patches), patches)) for patches in (PATCHES, 10 * PATCHES))
        worst = show("graft", few, {"patches": many})
        usual = dict(main2main(folder / "usual", USUAL))
        tenfold = {
            name: dict(main2main(folder / name, USUAL | {key: 10 * USUAL[key]})) for name, key in TENFOLD.items()
        }
        worst = max(worst, show("main2main", usual, tenfold))
    if worst > 10:
        sys.exit(f"Ten times the job took {worst:.1f} times the CPU.")


if __name__ == "__main__":
    main()
