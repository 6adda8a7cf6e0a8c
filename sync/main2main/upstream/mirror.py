"""A git URL: its branches and tags are copied into the cache, and brought up to date on every run."""

from main2main import progress
from main2main.errors import BadInput
from main2main.upstream.cache import CachedRepository
from main2main.upstream.clone import Clone
from main2main.upstream.sources import without_password
from main2main.upstream.store import open_repository

_REFS = ("+HEAD:refs/remotes/origin/HEAD", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


def mirror(url: str) -> Clone:
    shown = without_password(url)
    cache = CachedRepository("mirror", shown)
    progress.report(f"Fetching {shown}", 0, 0)
    with cache.held():
        # The URL may hold a password, so it is not stored as a remote. Git's housekeeping must end before the seal.
        command = open_repository(cache.path).git
        status, _, error = command(c=["gc.autoDetach=false", "maintenance.autoDetach=false"]).fetch(
            *("--quiet", "--prune", "--no-write-fetch-head", "--", url, *_REFS),
            with_exceptions=False,
            with_extended_output=True,
            env={"GIT_TERMINAL_PROMPT": "0"},
        )
        if status:
            raise BadInput(f"cannot fetch {shown}: {without_password(error)}")
        command.symbolic_ref("HEAD", "refs/remotes/origin/HEAD")
    return Clone(cache.path, name=shown)
