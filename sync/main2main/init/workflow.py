"""The scheduled workflow that runs the bot. Gitea and Forgejo read the same syntax as GitHub."""

import importlib.metadata
import json
import shlex
from pathlib import Path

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
          python-version: "3.13"
      - name: Install main2main
        env:
          MAIN2MAIN_SOURCE: %(source)s
        run: pip install "vllm-graft @ ${MAIN2MAIN_SOURCE:?fill it in, in this workflow}"%(formatter)s
      - name: Open or update the pull request
        env:
          # With the workflow's own token, the pull request does not start CI by itself.
          MAIN2MAIN_TOKEN: ${{ secrets.MAIN2MAIN_TOKEN || github.token }}
        run: main2main bot --forge %(forge)s --forge-url "$GITHUB_SERVER_URL"%(plugin)s
"""
_TO_FILL_IN = '""  # FILL IN: where pip finds vllm-graft, as git+https://HOST/OWNER/vllm-graft@COMMIT'


def path(top: Path, forge: str) -> str:
    folder = ".github" if forge == "github" else ".forgejo" if (top / ".forgejo").is_dir() else ".gitea"
    return f"{folder}/workflows/main2main.yml"


def render(forge: str, plugin: Path, source: str | None, formatter: str | None) -> str:
    return _TEMPLATE % {
        "source": json.dumps(source) if source else _TO_FILL_IN,
        "formatter": f" {formatter}" if formatter else "",
        "forge": forge,
        "plugin": f" --plugin {shlex.quote(plugin.as_posix())}" if plugin.parts else "",
    }


def install_source() -> str | None:
    """The URL that this copy came from, if CI can reach it. Never our bare name: on PyPI that is anyone's to take."""
    record = json.loads(importlib.metadata.distribution("vllm-graft").read_text("direct_url.json") or "{}")
    url: str = record.get("url", "")
    if not url.startswith("https://"):
        return None
    if vcs := record.get("vcs_info"):
        return f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return url
