"""The user's checkout, borrowed for a run. `--verify` needs what was built and installed there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import git

from main2main.errors import BadInput
from main2main.steps.worktree import Worktree

_IDENTITY = {"NAME": "main2main", "EMAIL": "main2main@noreply.invalid"}


def open_checkout(plugin: Path) -> git.Repo:
    try:
        return git.Repo(plugin.resolve(), search_parent_directories=True, expand_vars=False)
    except git.InvalidGitRepositoryError, git.NoSuchPathError:
        raise BadInput(f"{plugin} is not in a git repository") from None


@contextmanager
def borrowed(repo: git.Repo, plugin: Path, commit: str) -> Iterator[None]:
    """Detached at a commit, so that no local branch moves, and put back afterwards. Refuses a dirty tree."""
    way_back = Path(repo.git_dir, "main2main-bot.head")  # on disk, for the run after one that was killed
    try:
        with filelock.FileLock(way_back.with_suffix(".lock"), blocking=False), _identity(repo):
            with Worktree(plugin.resolve()).locked():
                if not (way_back.exists() and repo.head.is_detached):
                    way_back.write_text(repo.head.commit.hexsha if repo.head.is_detached else repo.active_branch.name)
                _switch(repo, "--detach", commit)
            try:
                yield
            finally:
                _switch(repo, way_back.read_text())
                way_back.unlink()
    except filelock.Timeout:
        raise BadInput(f"another main2main is running in {repo.working_dir}") from None


def own_commits(repo: git.Repo, base: str, tip: str) -> list[git.Commit]:
    """What the tip adds to the base, oldest first."""
    return list(repo.iter_commits(f"{base}..{tip}", reverse=True))


def _switch(repo: git.Repo, *target: str) -> None:
    status, _, errors = repo.git.checkout(
        "--quiet", "--no-overwrite-ignore", *target, "--", with_extended_output=True, with_exceptions=False
    )
    if status:
        raise BadInput(f"cannot check out {target[-1]} in {repo.working_dir}: {' '.join(errors.split())}")


@contextmanager
def _identity(repo: git.Repo) -> Iterator[None]:
    """A fresh runner has no name to commit under."""
    added = {
        f"GIT_{role}_{key}": value
        for key, value in _IDENTITY.items()
        for role in ("AUTHOR", "COMMITTER")
        if f"GIT_{role}_{key}" not in os.environ and not repo.git.config(f"user.{key}", with_exceptions=False)
    }
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
