"""`main2main sync`: from the pin to the target, a step at a time."""

from dataclasses import replace

from main2main import progress
from main2main.errors import BadInput
from main2main.outcome import Failure, OpenItem, Outcome, Step, Verified
from main2main.project import Project
from main2main.shims import ledger
from main2main.shims.entries import Adapted, Failing
from main2main.shims.revisit import named, needs_work, revisit, standing
from main2main.steps.adapt import adapt
from main2main.steps.commands import Commands, NoCommands
from main2main.steps.draft import Draft
from main2main.steps.dry import DryTree
from main2main.steps.leg import Leg
from main2main.steps.message import message
from main2main.steps.pins import Pins
from main2main.steps.postponed import awaited, caught_up
from main2main.steps.settling import settled
from main2main.steps.trial import Trial
from main2main.steps.worktree import Worktree


def sync(project: Project) -> Outcome:
    if project.settings.dry_run:
        dry = DryTree(project.plugin.root)
        return replace(_Walk(project, dry).run(), diff=dry.diff(), verify_command=None)
    tree = Worktree(project.plugin.root)
    with tree.locked():
        # What was read before the lock may have been another run's half-made step.
        return _Walk(project.reload(), tree).run()


class _Walk:
    def __init__(self, project: Project, tree: Worktree | DryTree) -> None:
        self._project, self._settings, self._tree = project, project.settings, tree
        tracked = tree.tracked()
        files = {path: content for path, content in project.plugin.files.items() if tracked is None or path in tracked}
        if not any(path.startswith(f"{project.plugin.package_dir}/") for path in files):
            raise BadInput(f"git tracks nothing in {project.plugin.package_dir}: commit the plugin first")
        self._pins = Pins(project, tree.read, tracked)
        self._commands = Commands(project, tree, self._pins.path) if isinstance(tree, Worktree) else NoCommands()
        self._stored = ledger.load(project)

        # Where the start is on a side branch, the plugin works with that tree and not with the merge base's.
        way = [project.start, *project.upstream.walk(project.start, project.target)[1:]]
        adapted = {entry.upstream_commit for entry in self._stored.all(Adapted) if not self._pins.leads}
        self._way = way[next((position for position, each in enumerate(way) if each.id in adapted), 0) :]
        self._here = Draft(self._way[0], replace(project.plugin, files=files), self._stored)
        self._committed = self._here.end
        self._steps: list[Step] = []
        self._failure = next(
            (Failure(named(project, each.upstream_commit), "") for each in self._stored.all(Failing)), None
        )

    def run(self) -> Outcome:
        obstacle = self._advance()
        self._catch_up()
        why = self._suit_release()
        left = self._tidy([item for item in self._standing(why) if item.finding.on_release])
        left += self._relocated(obstacle) if obstacle else []
        listed = {item.finding.identity for item in left}
        left += [item for item in self._standing(why) if item.finding.identity not in listed]
        failure = (obstacle and obstacle.failure) or self._failure
        return Outcome(
            start=self._way[0],
            target=self._way[-1],
            reached=self._here.end,
            release=self._project.release,
            steps=tuple(self._steps),
            open_items=tuple(left),
            verify_command=self._settings.verify,
            failures=(failure,) if failure else (),
            notices=tuple(dict.fromkeys(self._tree.notices)),
        )

    def _advance(self) -> Draft | None:
        """Takes every step that it may. Returns the one that it may not."""
        obstacle, leg = None, None
        done, riding, limit = 0, 0, len(self._way) - 1
        while done < limit:
            progress.report("Walking", done, len(self._way) - 1)
            leg = Leg(self._project.analyzer, self._here.plugin, self._way[done:], self._here.ledger.open, leg)
            trial = Trial(self._project, self._commands, self._pins, self._here, leg)
            while end := leg.next_end(limit - done):
                draft = trial.step(end, may_leap=obstacle is None)
                causes = [each.cause for each in (*draft.breaks, draft.failure) if each]
                if self._settings.keep_going or not causes:
                    break
                obstacle, limit = draft, done + max(min(end, *map(leg.position, causes)) - 1, 0)
            else:
                break
            commits = leg.position(draft.end)
            done, riding = done + commits, riding + commits
            self._here = replace(draft, left=self._here.left + draft.left)
            if done < limit and not self._is_quiet(draft):
                self._commit(self._with_progress(self._here), riding)
                riding = 0
        if riding:
            self._commit(self._with_progress(settled(self._project, self._here)), riding)
        return obstacle

    def _is_quiet(self, draft: Draft) -> bool:
        """A commit that could only note drift would give a reviewer nothing to read."""
        eventful = draft.edits or draft.fixed or draft.breaks or draft.failure or self._failure
        return not eventful and draft.changed.keys() <= self._pins.paths

    def _catch_up(self) -> None:
        for since in awaited(self._here):
            draft = caught_up(self._project, self._here, since)
            if draft.changed:
                self._commit_if_verified(draft)
            else:
                self._here = draft

    def _with_progress(self, draft: Draft) -> Draft:
        """Where the pin cannot tell the next run how far the code has come, the ledger does."""
        if self._pins.path is None and not draft.news(self._tree.read):
            return draft
        pin_tells = self._pins.leads or (self._pins.path is not None and draft.end == self._way[-1])
        without = draft.ledger.minus(draft.ledger.all(Adapted))
        return replace(draft, ledger=without.plus([] if pin_tells else [Adapted(draft.end.id)]))

    def _commit(self, draft: Draft, upstream_commits: int) -> None:
        if draft.verified is Verified.PASSED:
            self._failure = None
        elif draft.failure and self._failure:
            self._failure = replace(self._failure, output=self._failure.output or draft.failure.output)
        elif draft.failure:
            self._failure = draft.failure
            draft = replace(draft, ledger=draft.ledger.plus([Failing(draft.failure.cause.id)]))

        start, commit = self._committed, None
        if files := draft.news(self._tree.read):
            commit = self._tree.commit(files, message(self._settings.commit_subject, start, draft, upstream_commits))
        if files or upstream_commits:
            what = draft.edits, draft.shims, draft.fixed, draft.verified
            self._steps.append(Step(start, draft.end, upstream_commits, *what, commit))
        self._here, self._committed = Draft(draft.end, draft.plugin, draft.ledger), draft.end

    def _commit_if_verified(self, draft: Draft) -> None:
        """Or if verification failed without it too."""
        draft = self._commands.verified(self._commands.formatted(draft))
        if self._failure or not draft.failure:
            self._commit(settled(self._project, draft), 0)
        else:
            files = ", ".join(sorted(draft.changed))
            self._tree.notices.append(f"The rewrite of {files} at {draft.end.short} was dropped: verification fails.")

    def _tidy(self, on_release: list[OpenItem]) -> list[OpenItem]:
        """Closes the items that are fixed, offers the fixer those that no step did, and returns the ledger's rest."""
        here, commands = self._here, self._commands
        seen = revisit(self._project, here.plugin, here.ledger.open, here.end)
        earlier = tuple(OpenItem(each, entry.why) for entry in self._stored.open for each in seen.get(entry, ()))
        still = here.ledger.minus(entry for entry, findings in seen.items() if not findings)
        plain = Draft(here.end, here.plugin, still, left=(*earlier, *on_release))
        draft = commands.fixed(plain)
        if draft.changed or (self._failure and not self._steps):
            draft = commands.verified(draft)
        if draft.failure and not draft.breaks:
            draft = commands.mended(commands.verified(plain))
        self._commit(replace(draft, left=()), 0)
        if draft.changed:
            seen = revisit(self._project, draft.plugin, draft.ledger.open, here.end)
        return [OpenItem(finding, entry.why) for entry, findings in seen.items() for finding in findings]

    def _relocated(self, obstacle: Draft) -> list[OpenItem]:
        """Its items, at their lines in the code as it is without that step's rewrites."""
        found = self._project.analyzer.check(self._here.plugin, self._here.end, obstacle.end)
        why = {item.finding.identity: item.why for item in obstacle.left}
        identities = {finding.identity for finding in found}
        items = [OpenItem(each, why[each.identity]) for each in found if each.identity in why and needs_work(each)]
        return items + [item for item in obstacle.left if item.finding.identity not in identities]

    def _suit_release(self) -> dict[object, str]:
        """Rewrites what was broken on the release all along. Returns why the rest was left, by identity."""
        project, here = self._project, self._here
        done = adapt(project, here.plugin, here.end, here.end, standing(project, here.plugin, here.end))
        if done.files:
            self._commit_if_verified(here.rewritten(here.end, done, here.ledger))
        return {item.finding.identity: item.why for item in done.left}

    def _standing(self, why: dict[object, str]) -> list[OpenItem]:
        found = standing(self._project, self._here.plugin, self._here.end)
        return [OpenItem(each, why.get(each.identity, "verification fails with its rewrite")) for each in found]
