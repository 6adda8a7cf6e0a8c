"""A partial clone's store. What it lacks is fetched in batches, and into a temporary folder: the clone is only read."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import git

from main2main.upstream.store import Store


def with_missing_blobs(store: Store) -> Store:
    """The same store, unless it has a remote that promises the objects it lacks."""
    if not any(Path(store.repo.common_dir, "objects/pack").glob("*.promisor")):
        return store
    keys = store.repo.git.config(
        "--name-only", "--get-regexp", r"^remote\..*\.promisor$", with_exceptions=False
    ).split()
    return PartialStore(store.repo, keys[0].removeprefix("remote.").removesuffix(".promisor")) if keys else store


class PartialStore(Store):
    def __init__(self, repo: git.Repo, remote: str) -> None:
        super().__init__(repo)
        self._remote = remote
        fetched = tempfile.mkdtemp(prefix="main2main-objects-")
        weakref.finalize(self, shutil.rmtree, fetched, ignore_errors=True)
        own = Path(repo.common_dir, "objects")
        repo.git.update_environment(GIT_OBJECT_DIRECTORY=fetched, GIT_ALTERNATE_OBJECT_DIRECTORIES=str(own))
        repo.git.set_persistent_git_options(c=["maintenance.auto=false", "fetch.negotiationAlgorithm=noop"])

    def tree(self, sha: str) -> dict[str, str]:
        tree = super().tree(sha)
        self._fetch(tree.values())
        return tree

    def changes(self, shas: Sequence[str]) -> list[dict[str, str | None]]:
        steps = super().changes(shas)
        self._fetch(blob for step in steps for blob in step.values() if blob)
        return steps

    def grep(self, sha: str, words: Iterable[str]) -> dict[str, list[str]]:
        self.tree(sha)
        return super().grep(sha, words)

    @cached_property
    def _present(self) -> set[str]:
        return set(self.repo.git.cat_file("--batch-all-objects", "--unordered", "--batch-check=%(objectname)").split())

    def _fetch(self, blobs: Iterable[str]) -> None:
        """Git would get them by itself, but with one connection for each."""
        if missing := set(blobs) - self._present:
            options = ("--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none", "--stdin")
            self.run("fetch", *options, self._remote, stdin="".join(f"{blob}\n" for blob in missing).encode())
            self._present.update(missing)
