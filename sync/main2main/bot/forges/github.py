"""GitHub, and GitHub Enterprise."""

from collections.abc import Iterator
from typing import Any, ClassVar
from urllib.parse import urlsplit

from main2main.bot.forges.api import ApiError
from main2main.bot.forges.forge import Description, Forge, PullRequest, State


class GitHub(Forge):
    PERMISSIONS = '"Contents: write" and "Pull requests: write" (a classic token: the scope "repo")'
    HEADERS: ClassVar = Forge.HEADERS | {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}

    @staticmethod
    def api_url(url: str) -> str:
        host = urlsplit(url).hostname or ""
        if host in ("github.com", "api.github.com") or host.endswith(".ghe.com"):
            return f"https://api.{host.removeprefix('api.')}"
        return url.removesuffix("/api/v3") + "/api/v3"

    def _from_head(self, state: State) -> Iterator[PullRequest]:
        for pull in self.api.pages(self.pulls, state=state, head=self.head.label, per_page=100):
            if self._is_head(pull["head"]["repo"], pull["head"]["ref"]):
                yield _read(pull)

    def update(self, pull: PullRequest, description: Description) -> None:
        # The body goes last: it is what tells the next run that this one finished.
        if description.draft != pull.description.draft:
            self._mutate("convertPullRequestToDraft" if description.draft else "markPullRequestReadyForReview", pull)
        self.api.call("PATCH", f"{self.pulls}/{pull.number}", title=description.title, body=description.body)

    def _create(self, description: Description) -> PullRequest:
        fields = {"title": description.title, "body": description.body, "draft": description.draft}
        if self.from_fork:
            # Maintainers finish the work on this branch, which an organisation's fork cannot let them do.
            fields |= {"head_repo": self.head.repository, "maintainer_can_modify": self.head.personal}
        return _read(self.api.call("POST", self.pulls, head=self.head.label, base=self.base.name, **fields))

    def _mutate(self, mutation: str, pull: PullRequest) -> None:
        """The REST API cannot change whether a pull request is a draft."""
        query = f"mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        url = self.api.url.removesuffix("/v3") + "/graphql"
        if errors := self.api.call("POST", url, query=query, variables={"id": pull.node}).get("errors"):
            raise ApiError(f"{mutation} failed ({errors[0]['message']}); the token needs {self.PERMISSIONS}")


def _read(pull: Any) -> PullRequest:
    description = Description(pull["title"], pull["body"] or "", pull.get("draft", False))
    base, merged = pull["base"]["ref"], bool(pull["merged_at"])
    return PullRequest(pull["number"], pull["html_url"], base, merged, description, pull["node_id"])
