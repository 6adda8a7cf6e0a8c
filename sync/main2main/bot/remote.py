"""The branches on the forge, read and written with git."""

import os
import re
from dataclasses import dataclass, replace

import git
import tenacity

from main2main.bot.forges.api import ATTEMPTS, pause
from main2main.bot.forges.forge import Branch
from main2main.bot.token import Token
from main2main.errors import BadInput

_REFUSED = re.compile(r"could not read Username|authentication|error: 40[13]|not found|denied", re.IGNORECASE)
_PASSING = re.compile(r"(error:|HTTP) (429|5\d\d)|not resolve|to connect|timed out|reset by|Empty reply|early EOF")
_WORKFLOWS = '"Workflows: write" (a classic token: the scope "workflow"), which a workflow\'s own token cannot have'


class _PassingError(BadInput):
    """The network or the forge failed, and may not next time."""


@dataclass(frozen=True, slots=True)
class Remote:
    repo: git.Repo
    token: Token
    branch: Branch

    @property
    def _ref(self) -> str:
        return f"refs/heads/{self.branch.name}"

    @property
    def _receipt(self) -> str:
        """Marks what the bot pushed last. Names prove nothing: an amended commit keeps its author."""
        return f"refs/main2main/{self.branch.name}"

    def tip(self) -> str | None:
        """None if there is no such branch."""
        return self._look_up(self._ref)

    def fetch(self) -> str | None:
        """The tip, with its history now in the checkout."""
        if tip := self.tip():
            shallow = self.repo.git.rev_parse("--is-shallow-repository") == "true"
            self._git("fetch", "--no-tags", "--no-recurse-submodules", *["--unshallow"] * shallow, refs=[tip])
        return tip

    def last_pushed(self) -> str | None:
        return self._look_up(self._receipt)

    def head_of(self, pull_request: int) -> str | None:
        """Where it was when it closed. Gitea's API follows the branch even after that."""
        return self._look_up(f"refs/pull/{pull_request}/head")

    def push(self, commit: str, *, replacing: str | None) -> bool:
        """False, with nothing changed, if someone has moved the branch meanwhile."""
        options = ("--atomic", "--no-follow-tags", f"--force-with-lease={self._ref}:{replacing or ''}")
        try:
            self._git("push", *options, refs=[f"{commit}:{self._ref}", f"+{commit}:{self._receipt}"])
        except BadInput:
            tip = self.tip()
            if tip == replacing:
                raise
            return tip == commit
        return True

    def check_writable(self, commit: str) -> None:
        self._git("push", "--dry-run", refs=[f"+{commit}:{self._receipt}"])

    def _look_up(self, ref: str) -> str | None:
        listed = dict(line.split()[::-1] for line in self._git("ls-remote", refs=[ref]).splitlines())
        return listed.get(ref)

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(_PassingError),
        wait=lambda state: pause(state.attempt_number),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        reraise=True,
    )
    def _git(self, command: str, *options: str, refs: list[str]) -> str:
        arguments = ["git", command, *options, "--", self.branch.clone_url, *refs]
        output: str
        status, output, errors = self.repo.git.execute(
            arguments, env=self._environment(), with_extended_output=True, with_exceptions=False
        )
        if status == 0:
            return output
        said = self.token.quoted(errors)
        action = f"{'push to' if command == 'push' else 'read'} {self.branch.repository}"
        if "refusing to allow" in said:  # GitHub, of a file in .github/workflows
            raise replace(self.token, permissions=_WORKFLOWS).refused(action, said)
        if _REFUSED.search(said):
            raise self.token.refused(action, said)
        raise (_PassingError if _PASSING.search(said) else BadInput)(f"git cannot {action} ({said})")

    def _environment(self) -> dict[str, str]:
        """Configuration for one git process: unlike arguments and files, no log or other user sees it."""
        header = f"http.{self.branch.clone_url}.extraHeader"
        settings = [
            (header, ""),  # drops the header that actions/checkout leaves behind
            (header, f"Authorization: Basic {self.token.basic}"),
            ("http.followRedirects", "false"),
            ("credential.helper", ""),
            ("core.hooksPath", os.devnull),  # a hook would inherit all this
            ("maintenance.auto", "false"),  # and so would a `git gc` that outlives the run
        ]
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        environment = {"GIT_CONFIG_COUNT": str(first + len(settings)), "GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": ""}
        for number, (key, value) in enumerate(settings, first):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return environment
