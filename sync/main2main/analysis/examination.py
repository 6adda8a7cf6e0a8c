"""Puts every use of the plugin through the checks."""

import itertools
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from main2main import cores
from main2main.analysis.blame import Blame
from main2main.analysis.examples import with_example
from main2main.analysis.verdicts import Verdict
from main2main.changes import Moved, Removed, SignatureChanged, TypeChanged
from main2main.checks import patches
from main2main.checks.gone import is_switched_off
from main2main.checks.moves import as_move, with_heir
from main2main.checks.problem import Case, Problem
from main2main.checks.relevance import Relevance
from main2main.checks.stages import STAGES, Check, Stage
from main2main.errors import BadInput
from main2main.findings import Role
from main2main.index import terms
from main2main.index.diff import Diff
from main2main.index.history import History
from main2main.index.successors import Succession
from main2main.index.terms import Term
from main2main.index.world import World
from main2main.index.worlds import Worlds
from main2main.upstream import Revision
from main2main.uses.catalogue import Catalogue
from main2main.uses.guesses import Guesser
from main2main.uses.hosts import hosts
from main2main.uses.records import Access, Call, Location, Patch, Reference, Use

_WORTH_A_FORK = 2000
"""Uses."""


class _Job(NamedTuple):
    file: str
    use: Use
    locations: list[Location]
    checks: tuple[Check, ...]


class Purpose(Enum):
    RANGE = auto()
    AUDIT = auto()
    RELEASE = auto()
    """The end of the history is a release that the plugin supports besides the start."""
    OUTLIVED = auto()
    """The history is the oldest revision that the plugin supports."""


@dataclass
class Examination:
    catalogue: Catalogue
    history: History
    purpose: Purpose
    progress: Callable[[str, int, int], None]
    files: Collection[str] | None = None
    """Those to examine, if not all."""
    in_parallel: bool = False
    """Pays while little has been parsed. What a worker parses is lost to later examinations."""

    def __post_init__(self) -> None:
        self._worlds = Worlds(self.history.archive, self.catalogue.snapshot)
        self._blame = Blame(self.history, self._worlds)
        self._job: _Job | None = None

    def verdicts(self) -> Iterator[Verdict]:
        with self._refusing_long_chains():
            yield from self._verdicts()

    @contextmanager
    def _refusing_long_chains(self) -> Iterator[None]:
        try:
            yield
        except RecursionError:
            where = f"{self._job.file}:{self._job.locations[0][0]}" if self._job else "the plugin"
            raise BadInput(f"{where} leads through too long a chain of aliases, imports or base classes") from None

    def _verdicts(self) -> Iterator[Verdict]:
        if self.purpose is Purpose.OUTLIVED:
            for file, use, locations in self.catalogue.all(Patch):
                yield from (Verdict(file, locations, each) for each in patches.outlived(use, self._case().new))
        elif self.purpose is Purpose.AUDIT or not self.history.is_point:
            self._worlds.learn(hosts=hosts(self.catalogue, self._case().old))
            self._relevance = Relevance(self._case())
            moves = dict(self._moves_already_followed())
            for stage in STAGES[:-1]:
                yield from self._run(self._uses(stage), moves)
                self._worlds.learn(moves=moves)
            yield from self._run_shared(self._uses(STAGES[-1]))

    def _case(self) -> Case:
        old, new = self._worlds[self.history.start], self._worlds[self.history.end]
        return Case(old, new, self.history, self.catalogue, on_release=self.purpose is Purpose.RELEASE)

    def _run_shared(self, jobs: list[_Job]) -> Iterator[Verdict]:
        ways = cores.available() if self.in_parallel and len(jobs) > _WORTH_A_FORK else 1
        # Neighbouring files lean on the same parts of upstream, so each core gets a run of them.
        jobs.sort(key=lambda job: job.file)
        edges = [len(jobs) * way // ways for way in range(ways + 1)]

        def run(way: int) -> list[Verdict]:
            if way:
                self.progress = lambda stage, done, total: None
                self.history.archive.reconnect()
            with self._refusing_long_chains():
                return list(self._run(jobs[edges[way] : edges[way + 1]], {}))

        return itertools.chain.from_iterable(cores.share(run, range(ways), meanwhile=lambda: None))

    def _run(self, jobs: list[_Job], moves: dict[Term, Term]) -> Iterator[Verdict]:
        case = self._case()
        guesser = Guesser(self.catalogue, case.old, self.history.diff) if self.purpose is Purpose.RANGE else None
        for done, job in enumerate(jobs):
            file, use, locations, checks = self._job = job
            if done % 256 == 0:
                self.progress("Checking", done, len(jobs))
            if self._relevance.is_unaffected(use) or not case.new.runs(use.guard):
                continue
            if guesser and isinstance(use, Access | Call):
                use = guesser.anchored(file, use)
            for check, problem in [(each, found) for each in checks for found in each(use, case)]:
                if is_switched_off(case, use.guard):
                    break
                symptom = _Symptom(check, use, case, problem)
                if self.purpose is not Purpose.AUDIT and symptom(case.old):
                    continue  # It was so before: an audit's business.
                if self.purpose is not Purpose.RANGE:
                    yield Verdict(file, locations, problem)
                elif explained := self._explain(symptom):
                    problem, cause = explained
                    if isinstance(problem.change, Moved) and problem.found:
                        moves[problem.wanted or use.term] = problem.found
                    yield Verdict(file, locations, problem, cause)

    def _explain(self, symptom: _Symptom) -> tuple[Problem, Revision] | None:
        """The problem in the light of the commit that brought it. None if that shows it to be harmless."""
        problem, case = symptom.problem, symptom.case
        at = self._blame.cause(symptom)
        cause = self.history.revisions[at]
        if isinstance(problem.change, SignatureChanged):  # Say what that commit did, not what all of them did.
            problem = replace(problem, message=(symptom.at(self._worlds[cause]) or problem).message)
        if isinstance(problem.change, Removed):
            problem = as_move(problem, self._blame.successors(at), case.old, case.new)
        if isinstance(problem.change, Removed) and (heir := self._blame.heir(at, problem.symbol)):
            problem = with_heir(problem, heir)
        elif isinstance(problem.change, Removed | TypeChanged) and problem.role is not Role.DEFINITION:
            problem = with_example(problem, self._blame.example(at, problem.change))
        return None if problem.only_if_succeeded and not problem.found else (problem, cause)

    def _uses(self, stage: Stage) -> list[_Job]:
        relevance = self._relevance
        return [
            _Job(file, use, locations, checks)
            for kind, checks in stage.items()
            for file, use, locations in self.catalogue.all(kind)
            # Moves are found in all files, since a class in one may derive from a moved class through another.
            if (self.files is None or file in self.files or kind in (Reference, Patch)) and relevance.concerns(use)
        ]

    def _moves_already_followed(self) -> Iterator[tuple[Term, Term]]:
        """Where the imports that only the end has came from, so that their other changes are still seen."""
        relevance = self._relevance
        old, new = relevance.case.old, relevance.case.new
        references = (use for _, use, _ in self.catalogue.all(Reference) if old is not new)
        for term in {use.term for use in references if terms.is_upstream(use.term) and relevance.concerns(use)}:
            if not old.exists(term) and new.exists(term):
                backwards = Succession(new, old, Diff(self.history.diff.hunks, backwards=True))
                as_module = term.replace(".", "/")
                if origin := backwards.of(as_module if new.module(as_module) else term):
                    yield term, origin


@dataclass(frozen=True)
class _Symptom:
    """Whether a use has the same problem at another revision."""

    check: Check
    use: Use
    case: Case
    problem: Problem

    def at(self, world: World) -> Problem | None:
        problems = self.check(self.use, self.case.at(world)) if world.runs(self.use.guard) else ()
        return next((each for each in problems if each.detail == self.problem.detail), None)

    def __call__(self, world: World) -> bool:
        return self.at(world) is not None
