"""Decides which guards can go. One branch goes only if the other is shown to work on the oldest revision."""

import ast
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property

from packaging.version import Version

from main2main.errors import BadInput
from main2main.findings import Finding
from main2main.outcome import Shim
from main2main.plugin import Plugin
from main2main.project import Project
from main2main.shims.answers import Answers
from main2main.shims.blame import pins_when_written
from main2main.shims.guards import Guard
from main2main.shims.moving import retargeting
from main2main.upstream import Revision, Upstream


class Action(Enum):
    REMOVE = auto()
    MOVE = auto()
    KEEP = auto()


@dataclass(frozen=True, slots=True)
class Verdict:
    action: Action
    reason: str
    answer: bool = False
    """What the guard says on every supported revision, if it is removed."""


def title(revision: Revision) -> str:
    return f"v{revision.release}" if revision.release else revision.short


def contains(upstream: Upstream, revision: Revision, commit: str) -> bool:
    try:
        earlier = upstream.resolve(commit)
        return upstream.walk(earlier, revision)[0] == earlier
    except BadInput:
        return False


class Judge:
    def __init__(self, project: Project, shims: Sequence[Shim], oldest: Revision, later: Sequence[Revision]) -> None:
        """`later` are the other supported revisions, the one that the plugin is known to work with first."""
        self._project, self._shims, self._oldest, self._later = project, shims, oldest, later
        self._answers = Answers(project, shims)
        self._contains = cache(lambda commit: contains(project.upstream, oldest, commit))
        self._breaks_as_it_is = cache(lambda revision: self._breaks(project.plugin, revision))

    def verdicts(self, guards: Iterable[Guard]) -> dict[Guard, Verdict]:
        """Leaves out what is no guard at all."""
        verdicts: dict[Guard, Verdict] = {}
        stale: dict[Guard, bool] = {}
        for guard in guards:
            if (answer := self._answers.at(guard, self._oldest)) is None:
                continue
            if verdict := self._still_asked(guard, answer):
                verdicts[guard] = verdict
            elif guard.version and _is_exact(guard):
                stale[guard] = answer
            elif not (guard.version or any(map(guard.serves, self._shims)) or self._has_changed(guard, answer)):
                verdicts[guard] = Verdict(Action.KEEP, "no earlier revision is known on which it answers otherwise")
            elif broken := _within([guard], self._breaks_as_it_is(self._oldest)):
                verdicts[guard] = Verdict(Action.KEEP, f"the branch that would stay is broken: {broken[0].message}")
            else:
                verdicts[guard] = Verdict(Action.REMOVE, f"it is {answer} from {title(self._oldest)} on", answer)
        return verdicts | self._of_stale(stale)

    def _still_asked(self, guard: Guard, answer: bool) -> Verdict | None:
        oldest = self._oldest
        for revision in self._later:
            other = self._answers.at(guard, revision)
            if other is None:
                return Verdict(Action.KEEP, f"its answer on {title(revision)} is not known")
            if other != answer:
                return Verdict(Action.KEEP, f"it still tells {title(oldest)} from {title(revision)}")
        if guard.version and guard.version > Version(self._project.upstream.version(oldest)):
            return Verdict(Action.KEEP, f"it is about a version after {title(oldest)}")
        return None

    def _has_changed(self, guard: Guard, answer: bool) -> bool:
        """A probe that never has is no shim: it may be about the machine, or about what upstream will do."""
        return any(self._answers.at(guard, revision) is (not answer) for revision in self._earlier)

    @cached_property
    def _earlier(self) -> list[Revision]:
        """The release that is being dropped, and commits at doubling distances into the past."""
        upstream, release = self._project.upstream, self._project.release
        past = upstream.store.run("rev-list", "--first-parent", upstream.store.obtain(self._oldest.sha)).split()[1:]
        sample = [*(past[2**power - 1] for power in range(len(past).bit_length())), *past[-1:]]
        earlier = [release] if release else []
        with suppress(BadInput):  # vLLM's first commits have no package of that name
            earlier.extend(map(upstream.resolve, sample))
        return earlier

    def _of_stale(self, stale: dict[Guard, bool]) -> dict[Guard, Verdict]:
        """An exact guard of a dropped release is false everywhere now, even where the oldest needs its branch."""
        if not stale:
            return {}
        oldest, plugin = self._oldest, self._project.plugin
        new_way = self._breaks_as_it_is(oldest)
        old_way = self._breaks(_retargeted(plugin, stale, oldest.release), oldest) if oldest.release else new_way
        new_fails, old_fails = _beyond(new_way, old_way), _beyond(old_way, new_way)
        new_way_on = cache(lambda release: self._breaks(_retargeted(plugin, stale, "0.0.0"), release))

        verdicts: dict[Guard, Verdict] = {}
        for group in _coupled(list(stale)):
            dropped = self._dropped_release(group[0])
            broken = _within(group, new_fails) or ([] if oldest.release else _within(group, new_way))
            obsolete = _within(group, old_fails)
            if broken and oldest.release and not obsolete:
                action, reason = Action.MOVE, f"{title(oldest)} needs it: {broken[0].message}"
            elif broken or _within(group, new_way):
                action, reason = Action.KEEP, f"neither branch is shown to work on {title(oldest)}"
            elif obsolete:
                action, reason = Action.REMOVE, f"only the other branch works on {title(oldest)}"
            elif dropped and _within(group, _beyond(new_way_on(dropped), self._breaks_as_it_is(dropped))):
                action, reason = (
                    Action.REMOVE,
                    f"the other branch, broken on {title(dropped)}, works on {title(oldest)}",
                )
            elif dropped and oldest.release and self._line(dropped) == self._line(oldest):
                action, reason = Action.MOVE, f"{title(oldest)} only adds fixes to {title(dropped)}"
            elif all(map(self._has_its_cause, group)):
                action, reason = Action.REMOVE, f"{title(oldest)} has the commit that the other branch is for"
            else:
                action, reason = Action.KEEP, f"nothing shows which branch {title(oldest)} needs"
            verdicts |= {guard: Verdict(action, reason, stale[guard]) for guard in group}
        return verdicts

    def _has_its_cause(self, guard: Guard) -> bool:
        """Without a recorded cause, all we know is that the other branch has worked with a pin."""

        def has(commits: Collection[str] | None) -> bool:
            return bool(commits) and all(map(self._contains, commits or ()))

        if causes := [shim.upstream_commit for shim in self._shims if guard.serves(shim)]:
            return has(causes)
        return has([self._later[0].id]) or has(pins_when_written(self._project, guard))

    def _dropped_release(self, guard: Guard) -> Revision | None:
        try:
            return self._project.upstream.resolve(f"v{guard.version}")
        except BadInput:
            return None

    def _line(self, release: Revision) -> object:
        """Where its branch left main. PyPI has no branches, so there the minor version has to do."""
        if release.id != release.sha:
            return Version(release.id).release[:2]
        try:
            return self._project.upstream.walk(release, self._later[0])[0]
        except BadInput:
            return release

    def _breaks(self, plugin: Plugin, revision: Revision) -> list[Finding]:
        return [each for each in self._project.analyzer.audit(plugin, revision) if each.is_open_break]


def _retargeted(plugin: Plugin, guards: Iterable[Guard], version: str) -> Plugin:
    return plugin.with_files(
        {source.path: source.encode(each) for source, each in retargeting(guards, version).items()}
    )


def _is_exact(guard: Guard) -> bool:
    if isinstance(guard.node, ast.Compare):
        return isinstance(guard.node.ops[0], ast.Eq | ast.NotEq)
    assert isinstance(guard.node, ast.Call)
    return not {"is", "eq", "equal", "equals"}.isdisjoint(ast.unparse(guard.node.func).split("_")[-1:])


def _coupled(guards: Sequence[Guard]) -> list[list[Guard]]:
    """A guarded import and its guarded uses stand or fall together."""
    groups: list[list[Guard]] = []
    for guard in guards:
        joined = [group for group in groups if any(guard.leans_on(each) or each.leans_on(guard) for each in group)]
        groups = [group for group in groups if group not in joined]
        groups.append([*(each for group in joined for each in group), guard])
    return groups


def _within(guards: Sequence[Guard], findings: Sequence[Finding]) -> list[Finding]:
    places = [place for guard in guards for place in guard.lines()] if findings else []
    return [
        each for each in findings if any(each.site.file == path and each.site.line in lines for path, lines in places)
    ]


def _beyond(findings: Sequence[Finding], others: Sequence[Finding]) -> list[Finding]:
    known = {(each.identity, each.site.line) for each in others}
    return [each for each in findings if (each.identity, each.site.line) not in known]
