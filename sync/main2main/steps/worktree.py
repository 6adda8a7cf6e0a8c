"""The plugin's working tree, changed so that a kill at any moment loses nothing.

Before a file is touched, a journal in the git directory names it, and it is then replaced whole. Whoever holds the
lock and finds a journal puts those files back, so a step is either committed or has never happened.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import filelock
import git

from main2main.errors import BadInput
from main2main.steps.dry import read

type Files = Mapping[str, bytes | None]
"""Contents by path, relative to the plugin's root. None is a file that does not exist."""

STASH_MESSAGE = "main2main: edits that belong to no step"
_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"}
_OPTIONS = (f"core.hooksPath={os.devnull}", "maintenance.auto=false")


@dataclass(frozen=True, slots=True)
class _Journal:
    head: str
    written: dict[str, str | None]
    """The digest of each file that we wrote."""
    editing: bool = False
    """An outside program is at work on these files, so any content may be ours."""
    foreign: list[str] | None = None
    """Set if it may also edit other files: those that were changed or untracked before it began."""
    version: int = 1


class Worktree:
    def __init__(self, root: Path) -> None:
        try:
            self._repo = git.Repo(root, search_parent_directories=True, expand_vars=False)
        except git.InvalidGitRepositoryError:
            raise BadInput(f"{root} is not in a git repository: commit it to one, or use --dry-run") from None
        if self._repo.bare or not self._repo.head.is_valid():
            raise BadInput(f"{root} has no commit yet: make one, or use --dry-run")
        self.root = root
        self._top = Path(self._repo.working_dir).resolve()
        self._repo.git.update_environment(**_ENVIRONMENT)
        self._repo.git.set_persistent_git_options(c=list(_OPTIONS))
        self.scratch = Path(self._repo.git_dir, "main2main")
        self._journal_file = self.scratch / "journal.json"
        self._base = ""
        """The commit that the files in memory were read from."""
        self._stashed: set[tuple[str, str | None]] = set()
        self.notices: list[str] = []

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Refuses a second run and a dirty tree, and cleans up after a run that was killed."""
        # A child that a killed run had forked holds the lock until it has become its program.
        lock = filelock.FileLock(self.scratch.with_suffix(".lock"), timeout=0.2)
        try:
            with lock:
                self._recover()
                try:
                    if changed := self._status("-uno")[0]:
                        raise BadInput(f"{self.root} has uncommitted changes ({_some(changed)}): commit or stash them")
                    self._git("var", "GIT_COMMITTER_IDENT")
                    self._base = self._head()
                    yield
                finally:
                    if self._journal_file.exists():
                        self._undo()
                    self._repo.git.clear_cache()
                    shutil.rmtree(self.scratch)
        except filelock.Timeout:
            raise BadInput(f"another main2main is running in {self._top}") from None

    def tracked(self) -> set[str]:
        return {self._ours(path) for path in self._git("ls-files", "-z").split("\0")[:-1]}

    def read(self, path: str) -> bytes | None:
        return read(self.root / path)

    def commit(self, files: Files, message: str) -> str:
        self._write(files)
        paths = self._theirs(files)
        self._git("add", "--force", "--", *paths)
        self._git("commit", "--quiet", "--signoff", "--cleanup=whitespace", "-m", message, "--only", "--", *paths)
        self._journal_file.unlink()
        self._base = self._head()
        return self._base

    @contextmanager
    def showing(self, files: Files) -> Iterator[None]:
        """The tree has these files for a while."""
        changed = self._status("-uno")[0]
        journal = self._write(files)
        yield
        self._clear_up(journal, changed)

    @contextmanager
    def editing(self, files: Files, *, anywhere: bool) -> Iterator[dict[str, bytes | None]]:
        """As `showing`, to a program that edits. Afterwards the result holds the files as that left them."""
        changed, untracked = self._status("-uall" if anywhere else "-uno")
        foreign = sorted(changed | untracked) if anywhere else None
        journal = replace(self._write(files), editing=True, foreign=foreign)
        self._note(journal)
        edited: dict[str, bytes | None] = {}
        yield edited
        if anywhere:
            self._git("reset", "--quiet", journal.head)  # what it has staged or committed joins the step, like the rest
        edited.update({path: self.read(path) for path in self._touched(journal)})
        self._clear_up(_Journal(journal.head, {path: _digest(content) for path, content in edited.items()}), changed)

    def _clear_up(self, journal: _Journal, changed_before: set[str]) -> None:
        """A program may have edited tracked files that it was not asked to, and the next step may need them."""
        if self._head() == journal.head:
            self._git("reset", "--quiet")  # an untracked file that it has staged is still the person's
            strays = self._status("-uno")[0] - changed_before
            journal = replace(journal, written=dict.fromkeys(strays, "") | journal.written, editing=True)
        self._note(journal)
        self._undo()

    def _write(self, files: Files) -> _Journal:
        if self._head() != self._base:
            raise BadInput(f"someone else has committed in {self._top} during the sync: run it again")
        if in_the_way := set.union(*self._status("-uall", "--ignored", paths=files)) if files else None:
            raise BadInput(f"{_some(in_the_way)}: sync has to write here, and found content that is not committed")
        journal = _Journal(self._base, {path: _digest(content) for path, content in files.items()})
        self._note(journal)
        for path, content in files.items():
            replace_file(self.root / path, content, self.scratch / "fresh")
        return journal

    def _recover(self) -> None:
        self.scratch.mkdir(exist_ok=True)
        if self._journal_file.exists():
            branch = self._git("rev-parse", "--symbolic-full-name", "HEAD")
            for name in ("index", "HEAD", "ORIG_HEAD", "refs/stash", branch):  # git may have died with us
                (self._top / f"{self._git('rev-parse', '--git-path', name)}.lock").unlink(missing_ok=True)
            self._undo()

    def _undo(self) -> None:
        journal = _Journal(**json.loads(self._journal_file.read_bytes()))
        if journal.editing and self._head() == journal.head:
            paths = self._touched(journal)
            self._stash([path for path in paths if journal.written.get(path, "") != _digest(self.read(path))])
        else:
            # Any other content is a person's, and stays.
            paths = [path for path, digest in journal.written.items() if digest == _digest(self.read(path))]
        if paths:
            self._restore(paths)
        self._journal_file.unlink()

    def _touched(self, journal: _Journal) -> list[str]:
        """Of the files that a program creates only Python's count. The others are its logs and caches."""
        paths = set(journal.written)
        if journal.foreign is not None:
            changed, untracked = self._status("-uall")
            paths |= (changed | {path for path in untracked if path.endswith(".py")}) - set(journal.foreign)
        return sorted(paths)

    def _stash(self, paths: Collection[str]) -> None:
        """Nobody can tell a program's edits from those that a person has made meanwhile, so they are kept."""
        contents = {(path, _digest(self.read(path))) for path in paths}
        if contents <= self._stashed:
            return
        self._stashed |= contents
        if present := [path for path in paths if (self.root / path).exists()]:
            self._git("add", "--force", "--", *self._theirs(present))
        if stash := self._git("stash", "create"):
            self._git("stash", "store", "-m", STASH_MESSAGE, stash)
            self.notices.append(f"Edits of {_some(paths)} that belong to no step are in `git stash list`.")

    def _restore(self, paths: Collection[str]) -> None:
        """`git restore` would empty each file first, and a kill just then would leave the next run no pin."""
        names = self._theirs(paths)
        self._git("reset", "--quiet", "--", *names)
        known = self._git("ls-files", "-z", "--", *names).split("\0")[:-1]
        self._git("checkout-index", "--force", f"--prefix={self.scratch}/head/", "--", *known)
        for name in names:
            if name in known:
                (self._top / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self.scratch / "head" / name, self._top / name)
            else:
                (self._top / name).unlink(missing_ok=True)

    def _note(self, journal: _Journal) -> None:
        replace_file(self._journal_file, json.dumps(asdict(journal)).encode(), self.scratch / "fresh")

    def _status(self, *options: str, paths: Collection[str] = ()) -> tuple[set[str], set[str]]:
        """The files that are changed, and those that are untracked."""
        options += ("--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty")
        rows = self._git("status", *options, "--", *self._theirs(paths)).split("\0")[:-1]
        others = {self._ours(row[3:]) for row in rows if row[0] in "?!"}
        return {self._ours(row[3:]) for row in rows} - others, others

    def _head(self) -> str:
        return git.SymbolicReference.dereference_recursive(self._repo, "HEAD")

    def _ours(self, name: str) -> str:
        """Git names a file from the top of the repository, and the plugin may be a folder in it."""
        return os.path.relpath(self._top / name, self.root)

    def _theirs(self, paths: Collection[str]) -> list[str]:
        return [os.path.relpath(self.root / path, self._top) for path in paths]

    def _git(self, command: str, *arguments: str) -> str:
        status, output, errors = getattr(self._repo.git, command)(
            *arguments, with_extended_output=True, with_exceptions=False
        )
        if status:
            advice = "set git's user.name and user.email" if command == "var" else " ".join(errors.split())
            raise BadInput(f"git cannot commit in {self._top}: {advice}")
        return str(output)


def replace_file(path: Path, content: bytes | None, fresh: Path) -> None:
    """Writes to `fresh` first, so that the file is never half there."""
    if content is None:
        path.unlink(missing_ok=True)
        return
    fresh.unlink(missing_ok=True)
    fresh.write_bytes(content)
    if path.exists():
        shutil.copymode(path, fresh)
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(fresh, path)


def _digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def _some(paths: Collection[str]) -> str:
    first, *others = sorted(paths)
    return f"{first} and {len(others)} more" if others else first
