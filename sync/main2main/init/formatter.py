"""Finds the formatter that a plugin uses, and its version: another version would format differently."""

import re
from dataclasses import dataclass
from pathlib import Path

from main2main.init.files import read_text

_COMMANDS = {"black": "black", "yapf": "yapf --in-place", "ruff": "ruff format --force-exclude"}
_HOOK = re.compile(r"""^[ \t-]*id: *["']?(black|yapf|ruff(?=-format))\b""", re.MULTILINE)
_LINTER = re.compile(r"""^[ \t-]*id: *["']?ruff\b""", re.MULTILINE)
_REV = re.compile(r"""^[ \t]*rev: *(?:\w+ +# frozen: )?["']?v?(\d+\.[\d.]+)\b""", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Formatter:
    name: str
    version: str | None = None

    @property
    def command(self) -> str:
        return _COMMANDS[self.name]

    @property
    def requirement(self) -> str:
        return f"{self.name}=={self.version}" if self.version else self.name


def detect_formatter(root: Path) -> Formatter | None:
    hooks = read_text(root / ".pre-commit-config.yaml")
    for repository in hooks.split("repo:"):
        if hook := _HOOK.search(repository):
            rev = _REV.search(repository)
            return Formatter(hook[1], rev and rev[1])

    # Ruff comes last: beside another formatter it is only the linter, and so it is where its hook only lints.
    pyproject = read_text(root / "pyproject.toml")
    files = {"yapf": (".style.yapf",), "ruff": ("ruff.toml", ".ruff.toml")}
    for name in _COMMANDS:
        if re.search(rf"^\[tool\.{name}\b", pyproject, re.M) or any((root / f).exists() for f in files.get(name, ())):
            return None if name == "ruff" and _LINTER.search(hooks) else Formatter(name)
    return None
