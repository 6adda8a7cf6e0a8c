"""vLLM's history. Every source, be it a clone, a URL or PyPI, is a git object store and an order of revisions."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from main2main.upstream.store import Store

PACKAGE = "vllm"


@dataclass(frozen=True, slots=True)
class Revision:
    id: str
    """What pins and findings call it: a full SHA or, from PyPI, a release tag."""
    sha: str = field(compare=False)
    """Names its commit to the store. From PyPI that is a ref, which exists only after `Store.obtain`."""
    subject: str = field(default="", compare=False)
    release: str | None = field(default=None, compare=False)
    """Its version, without the `v`, if it is a tagged release."""

    @property
    def short(self) -> str:
        return self.id[:8] if self.id == self.sha else self.id

    @property
    def pull_request(self) -> int | None:
        numbers = re.findall(r"\(#(\d+)\)", self.subject)
        return int(numbers[-1]) if numbers else None


class Upstream(ABC):
    store: Store

    @abstractmethod
    def resolve(self, name: str) -> Revision:
        """The revision that a user's word names. Raises `BadInput`."""

    @abstractmethod
    def newest(self) -> Revision: ...

    @abstractmethod
    def walk(self, start: Revision, end: Revision) -> list[Revision]:
        """The way to `end` by first parents, oldest first, with both ends.

        It opens with `start` or, where that is on a side branch, with the merge base. Raises `BadInput` if the range
        is reversed or the clone lacks it.
        """

    @abstractmethod
    def version(self, revision: Revision) -> str:
        """The PEP 440 version that a build of this revision reports: a release's own, else a dev version."""
