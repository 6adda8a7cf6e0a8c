"""Syncs the released vllm-ascend 0.18.0 from vLLM 0.18.0 to 0.19.0, in a scratch folder. All of it comes from PyPI."""

import subprocess
import sys
import tempfile
from pathlib import Path

from main2main.upstream.wheels import Index

PLUGIN, START, TARGET = "0.18.0", "v0.18.0", "v0.19.0"


def lay_out(folder: Path) -> None:
    """Makes the released package a repository with a pin, as its maintainers have one."""
    index = Index("vllm_ascend")
    files = index.sources(index.wheels()[PLUGIN]) | {"vllm_commit.txt": f"{START}\n".encode()}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    for arguments in (
        ["init", "--quiet", "--initial-branch", "main"],
        ["config", "user.name", "Example"],
        ["config", "user.email", "example@example.org"],
        ["config", "commit.gpgsign", "false"],
        ["add", "--all", "--force"],
        ["commit", "--quiet", "--message", f"vllm-ascend {PLUGIN}"],
    ):
        subprocess.run(["git", *arguments], cwd=folder, check=True)


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(Path(scratch))
        sync = ["sync", "--upstream", "pypi", "--to", TARGET, "--keep-going"]
        print(f"\n$ main2main {' '.join(sync)}\n", flush=True)
        status = subprocess.run([sys.executable, "-m", "main2main", *sync], cwd=scratch).returncode
        print("\n$ git log --oneline --shortstat\n", flush=True)
        subprocess.run(["git", "--no-pager", "log", "--oneline", "--shortstat"], cwd=scratch, check=True)
    # 1 means that something is left for a person, as it is in most real syncs.
    return 0 if status in (0, 1) else status


if __name__ == "__main__":
    sys.exit(main())
