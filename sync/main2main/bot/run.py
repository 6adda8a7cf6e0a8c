"""One run of the bot.

While the branch is the bot's alone, each change rebuilds it from the base. So one sync, and one report, always cover
the whole pull request.
"""

from dataclasses import dataclass, replace

import git

from main2main.bot.address import locate, origin
from main2main.bot.checkout import borrowed, open_checkout, own_commits
from main2main.bot.description import Stamp, describe, digest, with_notice
from main2main.bot.forges import FORGES
from main2main.bot.forges.forge import Description, Forge, PullRequest
from main2main.bot.remote import Remote
from main2main.bot.token import take_token
from main2main.errors import BadInput
from main2main.outcome import OpenItem, Outcome
from main2main.project import Project, open_project
from main2main.settings import Settings
from main2main.steps.walk import sync

_TAKEN = "people have taken the branch over"
_OVERTAKEN = "Someone moved the branch or closed the pull request during this run: nothing was changed."


@dataclass(frozen=True, slots=True)
class BotResult:
    message: str
    url: str | None = None
    outcome: Outcome | None = None
    """None if there was no need to sync."""


def run(settings: Settings) -> BotResult:
    kind = FORGES[settings.forge]
    with take_token(kind.PERMISSIONS) as token, open_checkout(settings.plugin) as repo:
        address = locate(settings, origin(repo))
        forge = kind(
            address.url, token, repo=address.repo, base=settings.base, fork=settings.fork, head=settings.branch
        )
        remotes = Remote(repo, token, forge.base), Remote(repo, token, forge.head)
        return _Run(replace(settings, keep_going=True), repo, forge, *remotes).bring_up_to_date()


@dataclass(frozen=True, slots=True)
class _Run:
    settings: Settings
    repo: git.Repo
    forge: Forge
    base: Remote
    head: Remote

    def bring_up_to_date(self) -> BotResult:
        pull, base, tip = self.forge.current(), self.base.fetch(), self.head.fetch()
        if base is None:
            raise BadInput(f"{self.forge.base.repository} has no branch {self.forge.base.name}")
        taken = tip is not None and not self._is_replaceable(tip, base, pull)
        if tip and taken and pull:
            return self._stand_back(tip, pull)

        with borrowed(self.repo, self.settings.plugin, base):
            project = open_project(self.settings)
            if pull and tip and Stamp.on(pull) == Stamp.of(project, base=base, head=tip):
                return BotResult(f"Nothing new: {pull.url} is current.", pull.url)
            if not pull and (closed := self._declined(project)):
                return BotResult(f"{closed.url} was closed for this range, and stays so.", closed.url)
            if taken:  # an error, or nobody would learn why the pull requests have stopped
                raise BadInput(
                    f"{self.forge.head.label} holds a person's commits and has no open pull request: "
                    "open one, delete the branch, or give another --branch"
                )
            if not self.settings.dry_run:
                self.head.check_writable(base)  # before a sync that may verify for hours
            outcome = self._sync(project)
            made = self.repo.head.commit.hexsha

        if self.settings.dry_run:
            return BotResult(f"{outcome.diff}\nA dry run: nothing was pushed.".lstrip(), outcome=outcome)
        if (pull and not (pull := self.forge.current())) or self.head.tip() != tip:
            return BotResult(_OVERTAKEN, outcome=outcome)
        if made == base:
            return self._withdraw(pull, outcome)

        if tip and (twins := self._twins(base, made, tip)):
            steps = tuple(replace(step, commit=step.commit and twins[step.commit]) for step in outcome.steps)
            outcome, made = replace(outcome, steps=steps), tip
        elif not self.head.push(made, replacing=tip):
            return BotResult(_OVERTAKEN, outcome=outcome)
        return self._publish(pull, describe(project, outcome, Stamp.of(project, base=base, head=made)), outcome)

    def _sync(self, project: Project) -> Outcome:
        """A command can find the token in a file and print it. CI masks it in a log, but not in a pull request."""
        outcome, hidden = sync(project), self.head.token.hidden_in
        return replace(
            outcome,
            verify_command=outcome.verify_command and hidden(outcome.verify_command),
            failures=tuple(replace(failure, output=hidden(failure.output)) for failure in outcome.failures),
            notices=tuple(map(hidden, outcome.notices)),
        )

    def _is_replaceable(self, tip: str, base: str, pull: PullRequest | None) -> bool:
        """No person's work would go with the branch: it is the bot's alone, or it was merged as it stands."""
        if tip == self.head.last_pushed() or not own_commits(self.repo, base, tip):
            return True
        last = None if pull else next(self.forge.closed(), None)
        return last is not None and last.merged and self.base.head_of(last.number) == tip

    def _declined(self, project: Project) -> PullRequest | None:
        for pull in self.forge.closed():
            stamp = Stamp.on(pull)
            if pull.merged or (stamp and stamp.start != project.start.id):
                break  # all before it started from older pins
            if stamp and stamp.target == project.target.id:
                return pull
        return None

    def _twins(self, base: str, made: str, tip: str) -> dict[str, str]:
        """If the branch already holds the same work on the same base, its commit for each of ours."""
        ours, theirs = own_commits(self.repo, base, made), own_commits(self.repo, base, tip)
        same = [(each.tree, each.message) for each in ours] == [(each.tree, each.message) for each in theirs]
        if not same or ours[0].parents != theirs[0].parents:
            return {}
        return {one.hexsha: other.hexsha for one, other in zip(ours, theirs, strict=True)}

    def _publish(self, pull: PullRequest | None, description: Description, outcome: Outcome) -> BotResult:
        if pull:
            self.forge.update(pull, description)
        url = (pull or self.forge.create(description)).url
        state = "a draft, with work left for a person" if description.draft else "ready for review"
        return BotResult(f"{'Updated' if pull else 'Opened'} {url}: {state}.", url, outcome)

    def _withdraw(self, pull: PullRequest | None, outcome: Outcome) -> BotResult:
        reason = f"Nothing new: the sync has nothing to add to {self.forge.base.name}."
        if not pull:
            return BotResult(reason, outcome=outcome)
        self.forge.close(pull, reason)  # without a stamp, so that it does not pass for a person's refusal
        return BotResult(f"{reason} Closed {pull.url}.", pull.url, outcome)

    def _stand_back(self, tip: str, pull: PullRequest) -> BotResult:
        """Pushes nothing, and only keeps the pull request truthful about what is open."""
        message = f"A person has committed to {self.forge.head.label}: nothing is pushed until it is merged or deleted."
        before = Stamp.on(pull)
        if not before or self.settings.dry_run:
            return BotResult(message, pull.url)

        with borrowed(self.repo, self.settings.plugin, tip):
            project = open_project(self.settings)
            stamp = replace(before, head=tip, inputs=digest(project, tip))
            if stamp == before:
                return BotResult(message, pull.url)
            outcome = self._review(project, stamp)

        latest = self.forge.current()  # with what people have written in it meanwhile
        if not latest or self.head.tip() != tip:
            return BotResult(_OVERTAKEN, outcome=outcome)
        result = self._publish(latest, with_notice(latest.description, outcome, stamp), outcome)
        return replace(result, message=f"{message}\n{result.message}")

    def _review(self, project: Project, stamp: Stamp) -> Outcome:
        """What is open on the branch as people have left it."""
        here = project.pin.revision.id if project.pin and not project.pin.branch else stamp.target
        # A person can bring a mended break back, if only by merging the base.
        ends = project.upstream.resolve(stamp.start), project.upstream.resolve(here)
        found = project.analyzer.check(project.plugin, *ends, release=project.release)
        # A sync that goes nowhere looks again at what was left open, and at a failed verification.
        outcome = self._sync(replace(project, settings=replace(self.settings, start=here, to=here, fixer=None)))
        known = {item.finding.identity for item in outcome.open_items}
        back = [each for each in found if each.is_open_break and each.identity not in known]
        return replace(outcome, open_items=(*outcome.open_items, *(OpenItem(each, _TAKEN) for each in back)))
