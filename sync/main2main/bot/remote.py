"""The branches on the forge, read and written with git."""

import os
import re
from dataclasses import dataclass

import git

from main2main.bot.forges.forge import Branch
from main2main.bot.token import Token
from main2main.errors import BadInput

_REFUSED = re.compile(r"could not read Username|authentication|error: 40[13]|not found|denied|refusing to allow", re.I)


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

    def fetch(self) -> str | None:
        """The branch's tip, with its history now in the checkout. None if there is no such branch."""
        if tip := self._look_up(self._ref):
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
            tip = self._look_up(self._ref)
            if tip == replacing:
                raise
            return tip == commit
        return True

    def check_writable(self, commit: str) -> None:
        self._git("push", "--dry-run", refs=[f"+{commit}:{self._receipt}"])

    def _look_up(self, ref: str) -> str | None:
        listed = dict(line.split()[::-1] for line in self._git("ls-remote", refs=[ref]).splitlines())
        return listed.get(ref)

    def _git(self, command: str, *options: str, refs: list[str]) -> str:
        arguments = ["git", command, *options, "--", self.branch.clone_url, *refs]
        output: str
        status, output, errors = self.repo.git.execute(
            arguments, env=self._environment(), with_extended_output=True, with_exceptions=False
        )
        if status == 0:
            return output
        said = self.token.hidden_in(errors)
        if _REFUSED.search(said):
            raise self.token.refused(f"{'push to' if command == 'push' else 'read'} {self.branch.repository}", said)
        raise BadInput(f"git {command} failed for {self.branch.repository} ({said})")

    def _environment(self) -> dict[str, str]:
        """Configuration for one git process: unlike arguments and files, no log or other user sees it."""
        header = f"http.{self.branch.clone_url}.extraHeader"
        settings = [
            (header, ""),  # drops the header that actions/checkout leaves behind
            (header, self.token.git_header),
            ("http.followRedirects", "false"),
            ("credential.helper", ""),
            ("core.hooksPath", os.devnull),  # a hook would inherit all this
        ]
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        environment = {"GIT_CONFIG_COUNT": str(first + len(settings)), "GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": ""}
        for number, (key, value) in enumerate(settings, first):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return environment
