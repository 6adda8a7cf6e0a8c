"""The scheduled workflow that runs the bot. Gitea and Forgejo read the same syntax as GitHub."""

import importlib.metadata
import json
import shlex
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import git

from main2main.bot.address import origin
from main2main.settings import Settings

_TEMPLATE = """\
# Keeps one pull request open that adapts this plugin to vLLM. Settings: [tool.main2main] in pyproject.toml.
name: main2main

on:
  schedule:
    - cron: "23 4 * * *"
  workflow_dispatch:

concurrency: main2main

permissions:
  contents: write
  pull-requests: write

jobs:
  adapt:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"  # the newest that vLLM runs on
      - name: Install main2main, apart from the Python that `verify` runs
        env:
          MAIN2MAIN_SOURCE: %(source)s
        run: |
          python -m venv "$RUNNER_TEMP/main2main"
          "$RUNNER_TEMP/main2main/bin/pip" install "vllm-graft @ ${MAIN2MAIN_SOURCE:?fill it in}"%(formatter)s
      - name: Open or update the pull request
        env:
          # With the workflow's own token, the pull request does not start CI by itself.
          MAIN2MAIN_TOKEN: ${{ secrets.MAIN2MAIN_TOKEN || github.token }}
        run: |
          export PATH="$PATH:$RUNNER_TEMP/main2main/bin"
          main2main bot --forge %(forge)s%(url)s%(plugin)s
"""
_TO_FILL_IN = '""  # FILL IN: where pip finds vllm-graft, as git+https://HOST/OWNER/vllm-graft@COMMIT'


def path(top: Path, forge: str) -> str:
    """Gitea reads only the first of these folders that exists, so a new one could switch a repository's CI off."""
    folders = [".github"] if forge == "github" else [".forgejo", ".gitea", ".github"]
    in_use = [folder for folder in folders if (top / folder / "workflows").is_dir()]
    return f"{in_use[0] if in_use else '.github' if forge == 'github' else '.gitea'}/workflows/main2main.yml"


def render(settings: Settings, plugin: Path, source: str | None, formatter: str | None) -> str:
    return _TEMPLATE % {
        "source": json.dumps(source) if source else _TO_FILL_IN,
        "formatter": f" {formatter}" if formatter else "",
        "forge": settings.forge,
        "url": "" if settings.forge_url else ' --forge-url "$GITHUB_SERVER_URL"',
        "plugin": f" --plugin {shlex.quote(plugin.as_posix())}" if plugin.parts else "",
    }


def lacks_source(file: Path) -> bool:
    return b'MAIN2MAIN_SOURCE: ""' in file.read_bytes()


def install_source() -> str | None:
    """The URL that this copy came from, if CI can reach it. Never our bare name: on PyPI that is anyone's to take."""
    record = json.loads(importlib.metadata.distribution("vllm-graft").read_text("direct_url.json") or "{}")
    url: str = record.get("url", "")
    if url.startswith("file://"):
        return _cloned_from(Path(url2pathname(urlsplit(url).path)))
    if not url.startswith("https://"):
        return None
    if vcs := record.get("vcs_info"):
        return f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return url


def _cloned_from(folder: Path) -> str | None:
    if not (folder / ".git").exists():
        return None
    with git.Repo(folder) as clone:
        address, published = origin(clone), clone.git.merge_base("HEAD", "origin/HEAD", with_exceptions=False)
    if address and address.url.startswith("https://") and published:
        return f"git+{address.url}/{address.repo}@{published}"
    return None
