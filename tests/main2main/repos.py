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
_CONFIG = """\
[core]
repositoryformatversion = 0
bare = false
autocrlf = false
[user]
name = Test
email = test@example.org
[commit]
gpgsign = false
[maintenance]
auto = false
"""


@dataclass(frozen=True)
class Repo:
    """Starting git takes most of a test's time, so what is plain to do without it is."""

    path: Path

    @classmethod
    def empty(cls, path):
        for folder in ("objects/pack", "refs/heads", "refs/tags"):
            (path / ".git" / folder).mkdir(parents=True)
        repo = cls(path)
        repo.write({".git/HEAD": "ref: refs/heads/main\n", ".git/config": _CONFIG})
        return repo

    @classmethod
    def create(cls, path, files):
        repo = cls.empty(path)
        repo.commit(files, "Begin")
        return repo

    def git(self, *arguments, stdin=None):
        command = ["git", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.path, check=True, input=stdin, stdout=subprocess.PIPE)
        return done.stdout.decode().strip()

    def write(self, files):
        """Text is dedented, bytes are written as they are, and None deletes the file."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(as_bytes(content))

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
        try:
            return self.read(".git/" + self.read(".git/HEAD").removeprefix("ref: ").strip()).strip()
        except OSError:  # detached, packed or bare
            return self.git("rev-parse", "HEAD")


def as_bytes(content):
    return textwrap.dedent(content).lstrip("\n").encode() if isinstance(content, str) else content


def make_upstream(folder, files=None):
    return Repo.create(folder / "upstream", {"vllm/__init__.py": "", **(files or {})})


def make_history(folder, first, *changes, tag=None):
    """An upstream that is only read, from one git process, and its commits. The tag is on the first."""
    repo, stream = Repo.empty(folder / "upstream"), b""
    for files in ({"vllm/__init__.py": "", **first}, *changes):
        stream += b"commit refs/heads/main\nmark :1\ncommitter Test <test@example.org> now\ndata 6\nChange\n"
        for path, content in files.items():
            name, data = path.encode(), as_bytes(content)
            stream += b"D %b\n" % name if data is None else b"M 644 inline %b\ndata %d\n%b\n" % (name, len(data), data)
        stream += b"\nget-mark :1\n"
    commits = repo.git(
        "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--date-format=now", stdin=stream
    ).split()
    repo.write({f".git/refs/tags/{tag}": f"{commits[0]}\n"} if tag else {})
    return repo, commits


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
