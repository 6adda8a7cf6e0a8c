"""Install the official vLLM wheels without their CUDA requirements.

The pinned release goes into this environment, and the older supported line into `<environment>/lines/<version>`,
to be put first on `PYTHONPATH`.
"""

import compileall
import importlib.metadata
import itertools
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Releases that suit both lines, and what only the older one needs.
SHARED = [
    "torch==2.14.*",
    "torchvision==0.29.*",
    "transformers>=5.18,<5.21",
    "orjson>=3.11.6",
    "lm-format-enforcer==0.11.3",
]


def pip_install(*arguments: str) -> None:
    options = ["--quiet", "--no-warn-conflicts", "--no-compile"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, *arguments], check=True)


def main() -> None:
    pinned = (ROOT / "vllm_commit.txt").read_text().strip().removeprefix("v")
    older = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["main2main"]["release"].removeprefix("v")

    pip_install("--no-deps", f"vllm=={pinned}")
    # The wheel lists the requirements common to all platforms first, then torch, then CUDA's.
    requirements = importlib.metadata.requires("vllm") or []
    pip_install(*itertools.takewhile(lambda line: not line.startswith("torch=="), requirements), *SHARED)

    folder = Path(sys.prefix, "lines", older)
    if not folder.exists():
        pip_install("--no-deps", "--target", str(folder), f"vllm=={older}")
    # pip would compile on one core.
    compileall.compile_dir(sys.prefix, quiet=2, workers=0)


if __name__ == "__main__":
    main()
