"""The file that names the upstream revision the plugin works with, and the one that names its release."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import git

from main2main.errors import BadInput
from main2main.upstream import Revision, Upstream

DEFAULT = "vllm_commit.txt"
_PINS = (DEFAULT, ".github/vllm-main-verified.commit")
_RELEASES = (".github/vllm-release-tag.commit",)
_PIN_BRANCHES, _PIN_ON_BRANCH = "refs/**/vllm/last-good-commit*", "VLLM_STABLE_COMMIT"
_COMMENT_OR_WORD = re.compile(r"#[^\r\n]*|([^\s#\ufeff]+)")
SIZE_LIMIT = 64 * 1024


@dataclass(frozen=True)
class Pin:
    path: str
    """Relative to the plugin's root."""
    branch: str | None
    """The branch that holds the file, if it is not in the working tree. Such a pin is only read."""
    content: bytes
    upstream: Upstream

    @cached_property
    def revision(self) -> Revision:
        """Looked up on first use: with `--from`, a pin that this upstream does not know is no obstacle."""
        name = self._word()[1]
        try:
            return self.upstream.resolve(name)
        except BadInput as error:
            raise BadInput(f"{self}: {error}") from None

    def moved(self, to: Revision) -> bytes:
        word = self._word()
        return (word.string[: word.start()] + to.id + word.string[word.end() :]).encode(errors="surrogateescape")

    def _word(self) -> re.Match[str]:
        if len(self.content) > SIZE_LIMIT:
            raise BadInput(f"{self} is larger than {SIZE_LIMIT // 1024} KiB, and should hold one revision")
        if b"\0" in self.content:
            raise BadInput(f"{self} is not UTF-8 text (UTF-16?): save it as UTF-8")
        words = [each for each in _COMMENT_OR_WORD.finditer(self.content.decode(errors="surrogateescape")) if each[1]]
        if len(words) != 1:
            raise BadInput(
                f"{self} must hold one revision (a SHA or a tag), but has {len(words)} words outside # comments"
            )
        return words[0]

    def __str__(self) -> str:
        return f"{self.branch}:{self.path}" if self.branch else self.path


def find_pin(root: Path, given: str | None, upstream: Upstream) -> Pin | None:
    """The pin that `--pin` names, else the one that the plugin has."""
    name = given or detect_pin(root)
    if name is None:
        return None
    if (root / name).is_file():
        if not (root / name).resolve().is_relative_to(root):
            raise BadInput(f"the pin {name} is outside the plugin, {root}")
        return _read(root, (root / name).resolve().relative_to(root).as_posix(), upstream)
    branch, _, path = name.partition(":")
    if branch and path:
        for ref in (branch, f"origin/{branch}"):
            options = {"with_exceptions": False, "stdout_as_string": False, "strip_newline_in_stdout": False}
            if content := git.Git(root).cat_file("blob", "--end-of-options", f"{ref}:{path}", **options):
                return Pin(path, branch, content, upstream)
        raise BadInput(f"the pin {name} does not exist: is the branch {branch} fetched?")
    raise BadInput(f"the pin {name} does not exist in {root}")


def find_release(root: Path, given: str | None, upstream: Upstream) -> Revision | None:
    """The release that `--release` names, directly or through a file, else the one that the plugin declares."""
    name = given or detect_release(root)
    if name is None or name.lower() == "none":
        return None
    try:
        return _read(root, name, upstream).revision if (root / name).is_file() else upstream.resolve(name)
    except BadInput as error:
        raise BadInput(f"release: {error}" + ("" if given else "; `--release none` goes without it")) from None


def detect_pin(root: Path) -> str | None:
    if name := _first_file(root, _PINS):
        return name
    branches = git.Git(root).for_each_ref("--format=%(refname:short)", _PIN_BRANCHES, with_exceptions=False).split()
    return f"{branches[0].removeprefix('origin/')}:{_PIN_ON_BRANCH}" if branches else None


def detect_release(root: Path) -> str | None:
    return _first_file(root, _RELEASES)


def _first_file(root: Path, names: tuple[str, ...]) -> str | None:
    return next((name for name in names if (root / name).is_file()), None)


def _read(root: Path, path: str, upstream: Upstream) -> Pin:
    with (root / path).open("rb") as file:
        return Pin(path, None, file.read(SIZE_LIMIT + 1), upstream)
