"""A git clone of vLLM, bare or not. It is only read."""

import contextlib
from functools import cached_property
from pathlib import Path

from packaging.version import InvalidVersion, Version

from main2main.errors import BadInput
from main2main.upstream import PACKAGE, Revision, Upstream
from main2main.upstream.partial import with_missing_blobs
from main2main.upstream.store import Store, open_repository

_MAIN = ("refs/remotes/upstream/main", "refs/remotes/origin/main", "refs/remotes/origin/HEAD", "refs/heads/main")
_TAG_AND_COMMIT = "%(refname:strip=2) %(objectname) %(*objectname)"  # The last is empty unless the tag is annotated.


class Clone(Upstream):
    def __init__(self, path: Path, *, name: str | None = None) -> None:
        self.store = with_missing_blobs(Store(open_repository(path)))
        self._git = self.store.repo.git
        self._name = name or str(path)

    def resolve(self, name: str) -> Revision:
        for spelling in (name, f"v{name}", f"origin/{name}"):
            if revision := self._find(spelling):
                # In the clone of another project, every check would come out clean.
                if not self.store.lookup(f"{revision.sha}:{PACKAGE}"):
                    raise BadInput(f"{self._name} has no package {PACKAGE} at {name}: is it a clone of vLLM?")
                return revision
        advice = "it is shallow: run `git fetch --unshallow --tags` there" if self._is_shallow() else "is it fetched?"
        raise BadInput(f"unknown or ambiguous revision {name!r} in {self._name} ({advice})")

    def newest(self) -> Revision:
        # A working clone often sits at the pin or on a topic branch, so its HEAD comes last.
        tips = [revision.sha for name in _MAIN if (revision := self._find(name))]
        if len(set(tips)) > 1:
            ahead = self._git.merge_base("--independent", *tips).split()
            tips = [sha for sha in tips if sha in ahead]
        return self.resolve(tips[0] if tips else "HEAD")

    def walk(self, start: Revision, end: Revision) -> list[Revision]:
        if start.sha == end.sha:
            return [start]
        options = ("--first-parent", "--reverse", "--no-commit-header", "--encoding=UTF-8", "--format=%H%x00%P%x00%s")
        log = self._git.rev_list(*options, f"{start.sha}..{end.sha}", "--", stdout_as_string=False)
        if not log:
            raise BadInput(f"the range is reversed: {end.short} comes before {start.short}")
        rows = [line.split("\0") for line in log.decode(errors="replace").split("\n")]
        way = [self._revision(sha, subject) for sha, _, subject in rows]
        joint = rows[0][1].partition(" ")[0]
        if joint == start.sha:
            return [start, *way]

        base = self._git.merge_base(start.sha, end.sha, with_exceptions=False)
        if not base:
            problem = "is shallow: run `git fetch --unshallow` there" if self._is_shallow() else "has no such history"
            raise BadInput(f"cannot walk from {start.short} to {end.short}: {self._name} {problem}")
        if base != joint:
            # The base came in through a merge. First parents older than that merge would be steps backwards.
            later = set(self._git.rev_list("--ancestry-path", f"{base}..{end.sha}", "--").split())
            way = [revision for revision in way if revision.sha in later]
        return [self.resolve(base), *way]

    def version(self, revision: Revision) -> str:
        if revision.release:
            return revision.release
        # As setuptools-scm counts, which vLLM builds with: the version after the nearest tag, and the distance.
        patterns = [f"--match=v{version}" for version in self._releases.values()]
        nearest = patterns and self._git.describe("--tags", "--long", *patterns, revision.sha, with_exceptions=False)
        if nearest:
            tag, distance, _ = nearest.rsplit("-", 2)
            upcoming = _after(Version(tag))
        else:
            upcoming, distance = "0.1", self._git.rev_list("--count", revision.sha, "--")
        return f"{upcoming}.dev{distance}+g{revision.sha[:9]}"

    def _find(self, name: str) -> Revision | None:
        found = name.isprintable() and name.split() == [name] and self.store.lookup(f"{name}^{{commit}}")
        if not found:
            return None
        sha, commit = found
        subject = [*commit.decode(errors="replace").split("\n\n"), ""][1]
        return self._revision(sha, subject.strip().replace("\n", " "))

    def _revision(self, sha: str, subject: str) -> Revision:
        return Revision(sha, sha, subject, self._releases.get(sha))

    @cached_property
    def _releases(self) -> dict[str, str]:
        """The version of each commit that has a release tag. A final release wins over its candidates."""
        tagged = []
        for line in self._git.for_each_ref(f"--format={_TAG_AND_COMMIT}", "refs/tags/v*").splitlines():
            tag, *_, commit = line.split()
            with contextlib.suppress(InvalidVersion):
                tagged.append((Version(tag), commit, tag.removeprefix("v")))
        return {commit: version for _, commit, version in sorted(tagged)}

    def _is_shallow(self) -> bool:
        return Path(self.store.repo.common_dir, "shallow").exists()


def _after(version: Version) -> str:
    """The next version: the last number goes up."""
    if version.pre:
        return f"{version.base_version}{version.pre[0]}{version.pre[1] + 1}"
    if version.post is not None:
        return f"{version.base_version}.post{version.post + 1}"
    return ".".join(map(str, (*version.release[:-1], version.release[-1] + 1)))
