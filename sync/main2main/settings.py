"""Every flag, after the command line was laid over `[tool.main2main]`."""

from dataclasses import dataclass
from pathlib import Path

FORMATS = ("text", "json", "markdown", "github", "sarif")
FORGES = ("github", "gitea")


@dataclass(frozen=True, slots=True)
class Settings:
    plugin: Path = Path()
    package: str | None = None
    exclude: tuple[str, ...] = ()
    """Globs of the plugin's files, or folders, that are left alone."""
    upstream: str = "https://github.com/vllm-project/vllm.git"
    format: str = "text"
    start: str | None = None
    """`--from`."""
    to: str | None = None
    pin: str | None = None
    pin_also: tuple[str, ...] = ()
    """Globs of further files in which the pinned revision is written."""
    release: str | None = None
    guard: str | None = None
    oldest: str | None = None

    verify: str | None = None
    fixer: str | None = None
    format_with: str | None = None
    commit_subject: str = "Adapt to vLLM ({from}...{to})"
    keep_going: bool = False
    dry_run: bool = False

    forge: str = "github"
    forge_url: str | None = None
    repo: str | None = None
    fork: str | None = None
    branch: str = "main2main"
    base: str | None = None
    title: str = "Adapt to vLLM ({from}...{to})"
