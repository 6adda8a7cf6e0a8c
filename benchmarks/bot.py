"""Times `main2main bot` against `main2main sync --keep-going` of the same range, on a real Gitea on loopback.

With no arguments it takes the generated history of benchmarks/sync.py. For real history:
benchmarks/bot.py --plugin REPOSITORY --upstream CLONE --to REV. The repository is not changed.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks.sync import IDENTITY, generated, git, real_input
from tests.main2main.bot import gitea_server

PAIRS = 5


def seconds(checkout: Path, *arguments: object) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "main2main", *map(str, arguments)]
    done = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
    if done.returncode > (arguments[0] == "sync"):  # a sync exits 1 while a break is open
        sys.exit(done.stderr)
    return time.perf_counter() - began


def pair(gitea: gitea_server.Gitea, plugin: Path, checkout: Path, flags: list[object]) -> tuple[float, float, float]:
    """A sync, the bot opening its pull request, and the bot with nothing new, in a fresh repository."""
    repo = gitea.api("POST", "/user/repos", name=checkout.name)["full_name"]
    git(plugin, "clone", "-q", *(f"--config={key}={value}" for key, value in IDENTITY.items()), ".", checkout)
    git(checkout, "push", "-q", gitea.push_url(repo), "HEAD:refs/heads/main")
    gitea_server.eventually(lambda: not gitea.api("GET", f"/repos/{repo}")["empty"])

    sync = seconds(checkout, "sync", "--keep-going", *flags)
    bot = ["bot", "--forge", "gitea", "--forge-url", gitea.url, "--repo", repo, *flags]
    opening, idle = seconds(checkout, *bot), seconds(checkout, *bot)
    assert len(gitea.api("GET", f"/repos/{repo}/pulls")) == 1
    return sync, opening, idle


def main() -> None:
    options = real_input(__doc__)
    with tempfile.TemporaryDirectory() as scratch, gitea_server.serve() as gitea:
        folder = Path(scratch)
        os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
        os.environ["MAIN2MAIN_TOKEN"] = gitea.token("maintainer", "write:repository")
        plugin, upstream = (options.plugin, options.upstream) if options.plugin else generated(folder)
        flags = ["--upstream", upstream.resolve(), *(["--to", options.to] if options.to else [])]
        # The first pair fills the cache.
        _, *rows = (pair(gitea, plugin, folder / f"plugin{number}", flags) for number in range(PAIRS + 1))

    sync, opening, idle = zip(*rows, strict=True)
    added = [bot - alone for alone, bot in zip(sync, opening, strict=True)]
    print(f"Wall time, the median of {PAIRS} (least to most)")
    for name, times in {"sync": sync, "bot": opening, "the bot adds": added, "bot, nothing new": idle}.items():
        print(f"{name:18}{statistics.median(times):5.1f} s  ({min(times):.1f} to {max(times):.1f})")


if __name__ == "__main__":
    main()
