"""Where no successor can be named, a finding shows how the same commit changed one of upstream's own uses."""

import difflib
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from main2main.changes import Removed, TypeChanged
from main2main.checks.problem import Problem
from main2main.index.diff import Diff

_NO_USE = ("#", "def ", "async def ", "class ", "import ", "from ", "lazy from ", "lazy import ", '"')
_ALIKE = 0.6
_ENOUGH = 20
"""Uses to choose from."""


class Example(NamedTuple):
    likeness: float
    path: str
    old: str
    new: str


def with_example(problem: Problem, example: Example | None) -> Problem:
    if example is None:
        return problem
    return replace(
        problem, advice=f"Follow upstream's own change in `{example.path}`.", old=example.old, new=example.new
    )


def best_example(diff: Diff, change: Removed | TypeChanged) -> Example | None:
    """The one that shows the least besides this change."""
    stays = isinstance(change, TypeChanged)
    place = change.place if isinstance(change, TypeChanged) else change.old
    name = f".{place.leaf}" if "." in place.name else place.leaf
    return max(itertools.islice(_examples(diff, name, stays), _ENOUGH), default=None)


def _examples(diff: Diff, name: str, stays: bool) -> Iterator[Example]:
    uses = re.compile(rf"\b{re.escape(name)}\b(?!\s*=[^=])(?<!^{re.escape(name)})").search
    for path in diff.containing(name):
        for hunk in (each for each in diff.hunks[path].split("\n@@") if name in each):
            removed, added = ([row[1:].strip() for row in hunk.split("\n") if row[:1] == sign] for sign in "-+")
            fresh = [line for line in added if line not in removed and bool(uses(line)) is stays]
            for old in (line for line in removed if uses(line) and not line.startswith(_NO_USE) and line not in added):
                for new in difflib.get_close_matches(old, fresh, 1, _ALIKE):
                    yield Example(difflib.SequenceMatcher(None, old, new).ratio(), path, old, new)
