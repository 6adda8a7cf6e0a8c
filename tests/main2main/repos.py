"""Small real git repositories for tests: an upstream with a package `vllm`, and a plugin that depends on it.

upstream = make_upstream(tmp_path, {"vllm/a.py": "def f(): ..."})
plugin = make_plugin(tmp_path, {"vllm_toy/x.py": "from vllm.a import f"}, upstream)
upstream.commit({"vllm/a.py": "def g(): ..."}, "Rename f (#12)")
assert run("check", plugin, upstream).exit_code == 1
"""

import json
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from main2main.cli import main
from main2main.project import open_project
from main2main.settings import Settings

PACKAGE = "vllm_toy"
COMMAND = [sys.executable, "-m", "main2main"]
"""For tests that need a process of its own."""
_CONFIG = "[user]\nname = Test\nemail = test@example.org\n[commit]\ngpgsign = false\n[core]\nautocrlf = false\n"


@dataclass(frozen=True)
class Repo:
    path: Path

    @classmethod
    def create(cls, path, files):
        path.mkdir(parents=True)
        repo = cls(path)
        repo.git("init", "-q", "-b", "main", "--template=")
        with (path / ".git/config").open("a") as config:
            config.write(_CONFIG)
        repo.commit(files, "Begin")
        return repo

    def git(self, *arguments):
        done = subprocess.run(["git", *map(str, arguments)], cwd=self.path, check=True, stdout=subprocess.PIPE)
        return done.stdout.decode().strip()

    def write(self, files):
        """Text is dedented, bytes are written as they are, and None deletes the file."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())

    def read(self, name):
        return (self.path / name).read_bytes().decode()

    def commit(self, files=None, subject="Change", *, tag=None):
        """Returns the new commit's SHA."""
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        if tag:
            self.git("tag", tag)
        return self.head

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")


def make_upstream(folder, files=None):
    return Repo.create(folder / "upstream", {"vllm/__init__.py": "", **(files or {})})


def make_plugin(folder, files, upstream):
    """A plugin with the package `vllm_toy`, pinned to upstream's present head."""
    basics = {f"{PACKAGE}/__init__.py": "", "vllm_commit.txt": f"{upstream.head}\n"}
    return Repo.create(folder / "plugin", basics | files)


def project(plugin, upstream, **settings):
    return open_project(Settings(plugin=plugin.path, upstream=str(upstream.path), **settings))


def run(command, plugin, upstream, *flags):
    """Runs the command line in this process. The result has `.exit_code`, `.stdout` and `.stderr`."""
    arguments = [*command.split(), "--plugin", plugin.path, "--upstream", getattr(upstream, "path", upstream), *flags]
    return CliRunner().invoke(main, list(map(str, arguments)), prog_name="main2main", catch_exceptions=False)


def findings(command, plugin, upstream, *flags):
    result = run(command, plugin, upstream, "--format", "json", *flags)
    assert result.exit_code in (0, 1), result.stderr
    return json.loads(result.stdout)["findings"]
