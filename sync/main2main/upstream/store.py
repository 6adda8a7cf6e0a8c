"""Reads upstream's Python files straight from git's object store. Nothing is checked out."""

import itertools
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import git

from main2main.errors import BadInput
from main2main.upstream import PACKAGE

Tree = Mapping[str, str]
"""The blob of each Python file in the package, by path."""

_SOURCES = f"{PACKAGE}/*.py"
_ENTRY = re.compile(r"blob (\w+)\t([^\0]+\.py)\0")
_FILE_HEADER = re.compile(r"^diff --git \S+ (\S+)\n(?:(?!@@|diff ).*\n)*", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Store:
    repo: git.Repo

    @classmethod
    def at(cls, path: Path) -> Self:
        try:
            repo = git.Repo(path.resolve(), expand_vars=False)
        except (git.InvalidGitRepositoryError, git.NoSuchPathError):
            raise BadInput(f"the upstream {path} is not a git clone, a git URL or `pypi`") from None
        # Naming the repository outright serves a bare one that has no config, and overrules the GIT_DIR of a git hook.
        repo.git = git.Git(repo.git_dir)
        repo.git.update_environment(GIT_DIR=str(repo.git_dir))
        return cls(repo)

    def tree(self, sha: str) -> dict[str, str]:
        return {path: blob for blob, path in _ENTRY.findall(self.repo.git.ls_tree("-rz", sha, "--", PACKAGE))}

    def read(self, blob: str) -> str:
        """The text of a blob, named by its hash or as `commit:path`."""
        try:
            data: bytes = self.repo.git.get_object_data(blob)[3]
        except ValueError:
            raise BadInput(f"the upstream clone at {self.repo.git_dir} lacks the object {blob}") from None
        return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def changes(self, shas: Sequence[str]) -> list[dict[str, str | None]]:
        """For each commit after the first, the files that differ from the one before it: new blob, or None if gone."""
        pairs = "".join(f"{after} {before}\n" for before, after in itertools.pairwise(shas))
        options = ("--stdin", "-r", "-z", "--always", "--no-renames", "--", _SOURCES)
        process = self.repo.git.diff_tree(*options, as_process=True, istream=subprocess.PIPE)
        words = iter(process.communicate(pairs.encode())[0].decode().split("\0")[:-1])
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
        patch = self.repo.git.diff_tree(*options, before, after, "--", _SOURCES, stdout_as_string=False)
        parts = _FILE_HEADER.split(patch.decode("utf-8", "replace") + "\n")
        return dict(zip(parts[1::2], parts[2::2], strict=True))

    def grep(self, sha: str, words: Iterable[str]) -> dict[str, list[str]]:
        """The files in which each word occurs whole."""
        found: dict[str, list[str]] = {word: [] for word in words}
        if found:
            patterns = [part for word in found for part in ("-e", word)]
            options = ("-Fwoz", "--no-color", "--no-line-number", "--no-column")
            output = self.repo.git.grep(*options, *patterns, sha, "--", _SOURCES, with_exceptions=False)
            for line in dict.fromkeys(output.splitlines()):
                where, _, word = line.partition("\0")
                found[word].append(where.partition(":")[2])
        return found
