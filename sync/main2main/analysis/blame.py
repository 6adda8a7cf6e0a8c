"""Finds the commit in a range that brought a problem, and what it put in the place of what it removed."""

import bisect
import functools
from collections.abc import Callable
from dataclasses import dataclass, field

from main2main.analysis.examples import Example, best_example
from main2main.changes import Removed, TypeChanged
from main2main.index import terms
from main2main.index.diff import Diff
from main2main.index.history import History
from main2main.index.successors import Succession
from main2main.index.terms import Term
from main2main.index.world import World
from main2main.index.worlds import Worlds


@dataclass(frozen=True)
class Blame:
    """Revisions are given as positions in the history."""

    history: History
    worlds: Worlds
    _successors: dict[tuple[Term, int], Term | None] = field(default_factory=dict)
    _examples: dict[tuple[Removed | TypeChanged, int], Example | None] = field(default_factory=dict)

    def cause(self, symptom: Callable[[World], bool]) -> int:
        """Where a symptom begins for good: a change that was reverted and landed again counts from then."""
        at = self._first(symptom, 1)
        for later in self.history.possible_reverts(at):
            if later > at and not symptom(self.worlds[self.history.revisions[later]]):
                at = self._first(symptom, later + 1)
        return at

    def heir(self, at: int, member: Term) -> Term | None:
        """The class that got a member in the revision in which another lost it."""
        before, after = self.history.revisions[at - 1 : at + 1]
        name = terms.leaf(member)
        paths = self._diff(at).containing(name) if member.count(".") > 1 else []
        had = {cls.term for cls in self.worlds[before].providers(paths, name)}
        heirs = [cls.term for cls in self.worlds[after].providers(paths, name) if cls.term not in had]
        return heirs[0] if len(heirs) == 1 else None

    def example(self, at: int, change: Removed | TypeChanged) -> Example | None:
        if (change, at) not in self._examples:
            self._examples[change, at] = best_example(self._diff(at), change)
        return self._examples[change, at]

    def _diff(self, at: int) -> Diff:
        return self.history.archive.diff(*self.history.revisions[at - 1 : at + 1]).result()

    def _first(self, test: Callable[[World], bool], since: int) -> int:
        """Where a test begins to hold that holds at the end."""
        revisions = self.history.revisions
        return bisect.bisect_left(revisions, True, since, len(revisions) - 1, key=lambda each: test(self.worlds[each]))

    def successors(self, at: int) -> Callable[[Term], Term | None]:
        """Tells what stands, at the end, for a name that this revision removed."""
        return functools.partial(self._successor, at)

    def _successor(self, at: int, term: Term) -> Term | None:
        if (term, at) not in self._successors:
            before, after = self.history.revisions[at - 1 : at + 1]
            found = Succession(self.worlds[before], self.worlds[after], self._diff(at)).of(term)
            if found and not self.worlds[self.history.end].exists(found):
                again = self._first(lambda world: not world.exists(str(found)), at + 1)
                found = self._successor(again, found) if again < len(self.history.revisions) else None
            self._successors[term, at] = found
        return self._successors[term, at]
