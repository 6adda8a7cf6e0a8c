"""What the bot needs of a forge. GitHub and Gitea share most of their API; each subclass holds the rest."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from main2main.bot.forges.api import Api, ApiError
from main2main.bot.token import Token
from main2main.errors import BadInput

BODY_LIMIT = 65_536
TITLE_LIMIT = 250  # Gitea's 255, less its mark of a draft

type State = Literal["open", "closed"]


@dataclass(frozen=True, slots=True)
class Description:
    title: str
    body: str
    draft: bool


@dataclass(frozen=True, slots=True)
class PullRequest:
    number: int
    url: str
    base: str
    merged: bool
    description: Description
    node: str = ""
    """Its name in GitHub's GraphQL API."""


@dataclass(frozen=True, slots=True)
class Branch:
    repository: str
    """`owner/name`, as the forge spells it today."""
    name: str
    clone_url: str
    personal: bool
    """The repository belongs to a user, where the forge tells them from organisations."""

    @property
    def label(self) -> str:
        return f"{self.repository.partition('/')[0]}:{self.name}"


class Forge(ABC):
    """The pull requests from one branch, the head, into another, the base."""

    PERMISSIONS: ClassVar[str]
    HEADERS: ClassVar[dict[str, str]] = {"Accept": "application/json", "User-Agent": "main2main"}

    def __init__(self, url: str, token: Token, *, repo: str, base: str | None, fork: str | None, head: str) -> None:
        self.api = Api(self.api_url(url), token, self.HEADERS)
        self.base = self._branch(repo, base)
        self.head = self._branch(fork or repo, head)
        if self.head == self.base:
            raise BadInput(f"the bot needs a branch of its own, and {head} is the base")
        self.pulls = f"/repos/{self.base.repository}/pulls"

    @staticmethod
    @abstractmethod
    def api_url(url: str) -> str:
        """From the address of the site, or of the API itself."""

    @abstractmethod
    def _from_head(self, state: State) -> Iterator[PullRequest]:
        """Into any base. Newest first, fetched as they are read."""

    @abstractmethod
    def update(self, pull: PullRequest, description: Description) -> None: ...

    @abstractmethod
    def _create(self, description: Description) -> PullRequest: ...

    @property
    def from_fork(self) -> bool:
        return self.head.repository != self.base.repository

    def current(self) -> PullRequest | None:
        other = None
        for pull in self._from_head("open"):
            if pull.base == self.base.name:
                return pull
            other = pull
        if other:  # rebuilding the branch would fill that one with this base's commits
            raise BadInput(f"{self.head.label} is in use for {other.url}, into {other.base}; give another --branch")
        return None

    def closed(self) -> Iterator[PullRequest]:
        """Newest first."""
        return (pull for pull in self._from_head("closed") if pull.base == self.base.name)

    def create(self, description: Description) -> PullRequest:
        try:
            return self._create(description)
        except ApiError:
            # If the answer to a first attempt was lost, the second is refused as a duplicate.
            if pull := self.current():
                self.update(pull, description)
                return pull
            raise

    def close(self, pull: PullRequest, body: str) -> None:
        self.api.call("PATCH", f"{self.pulls}/{pull.number}", state="closed", body=body)

    def _is_head(self, repository: Any, branch: str) -> bool:
        """A pull request outlives its fork, and then names no repository."""
        return bool(repository) and (repository["full_name"], branch) == (self.head.repository, self.head.name)

    def _branch(self, repository: str, name: str | None) -> Branch:
        found = self.api.call("GET", f"/repos/{repository}")
        clone_url: str = found["clone_url"]
        if self.api.url.startswith("https:") and not clone_url.startswith("https:"):
            raise BadInput(f"the forge offers {repository} at {clone_url}, where the token would travel unencrypted")
        personal = found["owner"].get("type") == "User"
        return Branch(found["full_name"], name or found["default_branch"], clone_url, personal)
