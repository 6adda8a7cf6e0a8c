"""Puts every use of the plugin through the checks, and finds the commit behind each problem."""

import bisect
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from main2main.changes import Moved, Removed
from main2main.checks.gone import is_switched_off
from main2main.checks.moves import as_move
from main2main.checks.problem import Case, Problem
from main2main.checks.relevance import Relevance
from main2main.checks.stages import STAGES, Check, Stage
from main2main.index import terms
from main2main.index.diff import Diff
from main2main.index.history import History
from main2main.index.successors import Succession
from main2main.index.terms import Term
from main2main.index.world import World
from main2main.upstream import Revision
from main2main.uses.catalogue import Catalogue
from main2main.uses.guesses import Guesser
from main2main.uses.records import Access, Call, Location, Patch, Reference, Use


class Verdict(NamedTuple):
    file: str
    locations: list[Location]
    problem: Problem
    cause: Revision | None


@dataclass
class Examination:
    catalogue: Catalogue
    history: History
    progress: Callable[[str, int, int], None]
    on_release: bool = False
    """The end of the history is a release that the plugin also supports."""

    only: Collection[str] | None = None
    """The files to examine, if not all."""

    _worlds: dict[Revision, World] = field(default_factory=dict)
    _moves: dict[Term, Term] = field(default_factory=dict)
    _hosts: dict[Term, list[Term]] = field(default_factory=dict)
    _successors: dict[tuple[Term, Revision], Term | None] = field(default_factory=dict)

    def world(self, revision: Revision) -> World:
        if revision not in self._worlds:
            archive = self.history.archive
            upstream, plugin = archive.snapshot(revision), self.catalogue.snapshot
            world = World(revision, archive.version, upstream, plugin, self._hosts, self._moves)
            self._worlds[revision] = world
        return self._worlds[revision]

    def verdicts(self) -> Iterator[Verdict]:
        self._find_hosts()
        relevance = Relevance(self._case())
        for number, stage in enumerate(STAGES):
            moves: dict[Term, Term] = {}
            yield from self._run(stage, relevance, moves)
            if number == 0:
                moves |= dict(self._moves_already_followed(relevance))
            if moves:
                self._moves, self._worlds = self._moves | moves, {}

    def _find_hosts(self) -> None:
        """A function that is patched into a class has that class's `self`, and so has the class that holds it."""
        world, hosts = self.world(self.history.start), dict[Term, list[Term]]()
        for _, patch, _ in self.catalogue.all(Patch):
            host = patch.term.rpartition(".")[0]
            function = world.function(patch.replacement) if patch.replacement else None
            if function and not function.is_upstream and (cls := world.cls(host)) and cls.is_upstream:
                holder = world.cls(function.term.rpartition(".")[0])
                if holder is None or not world.upstream_classes(holder):
                    hosts.setdefault((holder or function).term, []).append(host)
        if hosts:
            self._hosts, self._worlds = hosts, {}

    def _case(self) -> Case:
        old, new = self.world(self.history.start), self.world(self.history.end)
        return Case(old, new, self.history, self.catalogue, self.on_release)

    def _run(self, stage: Stage, relevance: Relevance, moves: dict[Term, Term]) -> Iterator[Verdict]:
        case = self._case()
        old, new = case.old, case.new
        guesser = Guesser(self.catalogue, old)
        for kind, checks in stage.items():
            uses = self.catalogue.all(kind)
            for done, (file, use, locations) in enumerate(uses):
                if done % 512 == 0:
                    self.progress("Checking", done, len(uses))
                # Imports are followed in all files, since a class in one may derive from a moved class through another.
                is_wanted = self.only is None or file in self.only or kind in (Reference, Patch)
                if not (is_wanted and relevance.concerns(use) and new.runs(use.guard)):
                    continue
                if kind in (Access, Call) and not case.is_audit and not self.on_release:
                    use = use._replace(term=guesser.anchor(file, use.term))
                for check in checks:
                    for problem in check(use, case):
                        if is_switched_off(case, use.guard):
                            continue
                        if case.is_audit or self.on_release:
                            yield Verdict(file, locations, problem, None)
                        elif not self._shows(check, use, case.at(old), problem):
                            yield from self._explained(check, use, case, Verdict(file, locations, problem, None), moves)

    @staticmethod
    def _shows(check: Check, use: Use, case: Case, problem: Problem) -> bool:
        return case.new.runs(use.guard) and any(each.detail == problem.detail for each in check(use, case))

    def _first(self, since: int, test: Callable[[World], bool]) -> int:
        """The index of the revision from which on a test holds that holds at the end."""
        revisions = self.history.revisions
        last = len(revisions) - 1
        return bisect.bisect_left(revisions, True, since, last, key=lambda revision: test(self.world(revision)))

    def _explained(
        self, check: Check, use: Use, case: Case, verdict: Verdict, moves: dict[Term, Term]
    ) -> Iterator[Verdict]:
        problem = verdict.problem
        at = self._first(1, lambda world: self._shows(check, use, case.at(world), problem))
        if isinstance(problem.change, Removed):
            problem = as_move(problem, lambda term: self._successor(term, at), case.old, case.new)
            if isinstance(problem.change, Moved):
                moves[problem.wanted or use.term] = problem.found
            elif problem.only_if_succeeded:
                return
        yield verdict._replace(problem=problem, cause=self.history.revisions[at])

    def _successor(self, term: Term, at: int) -> Term | None:
        """What stands at the end for a name that the revision at this index removed."""
        before, after = self.history.revisions[at - 1 : at + 1]
        if (term, after) not in self._successors:
            diff = self.history.archive.diff(before, after).result()
            found = Succession(self.world(before), self.world(after), diff).of(term)
            if found and not self.world(self.history.end).exists(found):
                again = self._first(at + 1, lambda world: not world.exists(str(found)))
                found = self._successor(found, again) if at < again < len(self.history.revisions) else None
            self._successors[term, after] = found
        return self._successors[term, after]

    def _moves_already_followed(self, relevance: Relevance) -> Iterator[tuple[Term, Term]]:
        """Where the imports that only the end has came from, so that their other changes are still seen."""
        old, new = self.world(self.history.start), self.world(self.history.end)
        for _, use, _ in self.catalogue.all(Reference) if old is not new else ():
            if (
                terms.is_upstream(use.term)
                and relevance.concerns(use)
                and not old.exists(use.term)
                and new.exists(use.term)
            ):
                backwards = Succession(new, old, Diff(self.history.diff.hunks, backwards=True))
                target = use.term.replace(".", "/") if new.module(use.term.replace(".", "/")) else use.term
                if origin := backwards.of(target):
                    yield use.term, origin
