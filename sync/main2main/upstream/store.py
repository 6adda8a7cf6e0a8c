"""Reads upstream's Python files straight from git's object store. Nothing is checked out."""

import itertools
import re
import subprocess
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import git

from main2main.errors import BadInput
from main2main.upstream import PACKAGE

type Tree = Mapping[str, str]
"""The blob of each Python file in the package, by path."""

_SOURCES = f"{PACKAGE}/*.py"
_ENTRY = re.compile(r"blob (\w+)\t([^\0]+\.py)\0")
_FILE_HEADER = re.compile(r"^diff --git \S+ (\S+)\n(?:(?!@@|diff ).*\n)*", re.MULTILINE)


def open_repository(path: Path) -> git.Repo:
    try:
        repo = git.Repo(path.resolve(), expand_vars=False)
    except git.InvalidGitRepositoryError, git.NoSuchPathError:
        raise BadInput(f"the upstream {path} is not a git clone, a git URL or `pypi`") from None
    # Naming the repository outright serves a bare one that has no config, and overrules the GIT_DIR of a git hook.
    repo.git = git.Git(repo.git_dir)
    repo.git.update_environment(GIT_DIR=str(repo.git_dir))
    return repo


class Store:
    def __init__(self, repo: git.Repo) -> None:
        self.repo = repo
        self._asking = threading.Lock()

    def obtain(self, sha: str) -> str:
        """The hash of a revision's commit, once it is in the store. Only a store that fills on demand has work here."""
        return sha

    def lookup(self, name: str) -> tuple[str, bytes] | None:
        """An object's hash and content, if it exists. One git process answers every call, of every thread."""
        try:
            with self._asking:
                sha, _, _, content = self.repo.git.get_object_data(name)
        except ValueError:
            return None
        return git.compat.safe_decode(sha), content

    def tree(self, sha: str) -> dict[str, str]:
        return {
            path: blob for blob, path in _ENTRY.findall(self.run("ls-tree", "-rz", self.obtain(sha), "--", PACKAGE))
        }

    def read(self, blob: str) -> str:
        """The text of a blob, named by its hash or as `commit:path`."""
        sha, colon, path = blob.partition(":")
        found = self.lookup(f"{self.obtain(sha)}:{path}" if colon else blob)
        if found is None:
            raise BadInput(f"the upstream clone at {self.repo.git_dir} lacks the object {blob}")
        return found[1].decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def changes(self, shas: Sequence[str]) -> list[dict[str, str | None]]:
        """For each commit after the first, the files that differ from the one before it: new blob, or None if gone."""
        pairs = "".join(f"{after} {before}\n" for before, after in itertools.pairwise(map(self.obtain, shas)))
        options = ("--stdin", "-r", "-z", "--always", "--no-renames", "--", _SOURCES)
        words = iter(self.run("diff-tree", *options, stdin=pairs.encode()).split("\0")[:-1])
        steps: list[dict[str, str | None]] = []
        for word in words:
            if word.startswith(":"):
                blob, status = word.split()[-2:]
                steps[-1][next(words)] = None if status == "D" else blob
            else:
                steps.append({})
        return steps

    def diff(self, before: str, after: str) -> dict[str, str]:
        """The hunks of each changed file, without context."""
        options = ("-r", "-p", "-U0", "--no-renames", "--no-prefix")
        patch = self.run("diff-tree", *options, self.obtain(before), self.obtain(after), "--", _SOURCES)
        parts = _FILE_HEADER.split(patch)
        return dict(zip(parts[1::2], parts[2::2], strict=True))

    def grep(self, sha: str, words: Iterable[str]) -> dict[str, list[str]]:
        """The files in which each word occurs whole."""
        found: dict[str, list[str]] = {word: [] for word in words}
        if found:
            options = ("-Fwoz", "--no-color", "--no-line-number", "--no-column", "-f", "-")
            output = self.run("grep", *options, self.obtain(sha), "--", _SOURCES, stdin="\n".join(found).encode())
            for line in dict.fromkeys(output.splitlines()):
                where, _, word = line.partition("\0")
                found[word].append(where.partition(":")[2])
        return found

    def run(self, *arguments: str, stdin: bytes = b"") -> str:
        """The output of a git command. Some only complain of an object that they cannot read, and still exit 0."""
        process = getattr(self.repo.git, arguments[0])(*arguments[1:], as_process=True, istream=subprocess.PIPE)
        output, errors = (stream.decode(errors="replace") for stream in process.communicate(stdin))
        complaint = re.search(r"^(?:error|fatal): (.*)", errors, re.MULTILINE)
        if complaint or process.returncode not in (0, 1):
            reason = complaint[1] if complaint else f"exit {process.returncode}"
            raise BadInput(f"git {arguments[0]} failed in the upstream clone at {self.repo.git_dir}: {reason}")
        return str(output)
