"""Gitea, whose API Forgejo shares."""

from collections.abc import Iterator
from typing import Any

from main2main.bot.forges.forge import Description, Forge, PullRequest, State

_DRAFT = "WIP: "


class Gitea(Forge):
    PERMISSIONS = 'the scope "write:repository", from an account that may push'

    @staticmethod
    def api_url(url: str) -> str:
        return url.removesuffix("/api/v1") + "/api/v1"

    def _from_head(self, state: State) -> Iterator[PullRequest]:
        for pull in self.api.pages(self.pulls, state=state, limit=50):
            # Once a branch is deleted, only `label` still has its name.
            if self._is_head(pull["head"]["repo"], pull["head"]["label"]):
                yield _read(pull)

    def update(self, pull: PullRequest, description: Description) -> None:
        self.api.call("PATCH", f"{self.pulls}/{pull.number}", **_fields(description))

    def _create(self, description: Description) -> PullRequest:
        head = self.head.label if self.from_fork else self.head.name
        pull = _read(self.api.call("POST", self.pulls, head=head, base=self.base.name, **_fields(description)))
        if self.from_fork:  # maintainers finish the work on this branch
            self.api.call("PATCH", f"{self.pulls}/{pull.number}", allow_maintainer_edit=True)
        return pull


def _fields(description: Description) -> dict[str, str]:
    return {"title": (_DRAFT if description.draft else "") + description.title, "body": description.body}


def _read(pull: Any) -> PullRequest:
    title: str = pull["title"]
    description = Description(title.removeprefix(_DRAFT), pull["body"], title.startswith(_DRAFT))
    return PullRequest(pull["number"], pull["html_url"], pull["base"]["label"], pull["merged"], description)
