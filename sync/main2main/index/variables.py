"""What the variables of a scope hold, at one point of it."""

from collections.abc import Iterator
from contextlib import contextmanager

from main2main.index.terms import Term


class Variables(dict[str, Term]):
    """A branch is undone rather than given a copy, which would cost a long scope its length at every `if`."""

    def __init__(self) -> None:
        self._before: dict[str, Term | None] = {}

    def __setitem__(self, name: str, term: Term) -> None:
        self._before.setdefault(name, self.get(name))
        super().__setitem__(name, term)

    def forget(self, name: str) -> None:
        self._before.setdefault(name, self.pop(name, None))

    @contextmanager
    def branch(self) -> Iterator[dict[str, Term]]:
        """Undoes what is assigned inside, and then leaves it in the dictionary that it gave."""
        outer, self._before = self._before, {}
        assigned: dict[str, Term] = {}
        yield assigned
        for name, before in self._before.items():
            if (after := self.pop(name, before)) != before and after is not None:
                assigned[name] = after
            if before is not None:
                super().__setitem__(name, before)
        self._before = outer
