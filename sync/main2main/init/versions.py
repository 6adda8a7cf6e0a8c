"""Finds the vLLM versions that a plugin names: in its requirements, and in the calls of its own version guard."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from main2main.init.files import read_text
from main2main.plugin import Plugin

_REQUIREMENT = re.compile(r"""^(?:[^#\n]*["'])?vllm(?:\[[\w, -]*\])? *([<>=!~][^"';#\n]*)""", re.M | re.I)
_CLAUSE = re.compile(r"([<>=~]=) *v?(\d+\.\d+)(\.\d+(?:\.\d+|rc\d+|\.post\d+)?)?")
_NAMED_FOR_VERSIONS = re.compile(rb"^def \w*version\w*\(", re.MULTILINE)
_UPSTREAMS_VERSION = re.compile(r"vllm_version|vllm\.(version\.)?__version__|version\('vllm'\)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Required:
    newest: str | None = None
    """The newest tag that the plugin is known to work with."""
    oldest: str | None = None
    """The lower bound, if it allows a range."""


@dataclass(frozen=True, slots=True)
class Guard:
    template: str
    release: str | None
    """The tag that most of its calls ask about."""


def required_versions(root: Path) -> Required:
    for name in ("pyproject.toml", "setup.py", "requirements.txt", "requirements/common.txt"):
        if requirement := _REQUIREMENT.search(read_text(root / name)):
            tags = {sign: f"v{minor}{rest or '.0'}" for sign, minor, rest in _CLAUSE.findall(requirement[1])}
            oldest = tags.get(">=") or tags.get("~=")
            return Required(tags.get("==") or tags.get("<=") or oldest, oldest)
    return Required()


def detect_guard(plugin: Plugin) -> Guard | None:
    sources = [source for path, source in plugin.files.items() if path.startswith(f"{plugin.package_dir}/")]
    name = next((name for source in sources for name in _equality_tests(source)), None)
    if name is None:
        return None
    call = re.compile(rf"""\b{name}\(["']v?(\d[\w.]*)["']\)""".encode())
    asked = Counter(version.decode() for source in sources for version in call.findall(source))
    return Guard(f'{name}("{{release}}")', f"v{asked.most_common(1)[0][0]}" if asked else None)


def _equality_tests(source: bytes) -> Iterator[str]:
    """The functions that tell whether vLLM's version is the one they are given."""
    try:
        statements = ast.parse(source).body if _NAMED_FOR_VERSIONS.search(source) else []
    except SyntaxError, ValueError:
        return
    for function in statements:
        if isinstance(function, ast.FunctionDef) and "version" in function.name and len(function.args.args) == 1:
            returned = [node.value for node in ast.walk(function) if isinstance(node, ast.Return)]
            compares = any(isinstance(value, ast.Compare) and isinstance(value.ops[0], ast.Eq) for value in returned)
            if compares and _UPSTREAMS_VERSION.search(ast.unparse(function)):
                yield function.name
