"""The parameter list of one of the plugin's definitions, as it is changed to follow upstream's."""

import ast
import re
from collections.abc import Sequence

from main2main.rewrites.text.listing import Item, Listing
from main2main.rewrites.text.source import Function, Source, Splice
from main2main.rewrites.unsure import Unsure
from main2main.signature import Passing, Signature


class Parameters:
    def __init__(self, source: Source, function: Function) -> None:
        self._listing = Listing(source, function)
        self._items = list(self._listing.items)

    @property
    def signature(self) -> Signature:
        try:
            definition = ast.parse(f"def f({', '.join(item.code for item in self._items)}): ...").body[0]
        except SyntaxError:
            raise Unsure("upstream's new parameters do not fit in with the plugin's own") from None
        assert isinstance(definition, ast.FunctionDef)
        return Signature.of(definition.args)

    @property
    def changed(self) -> bool:
        return self._items != self._listing.items

    def _index(self, name: str) -> int:
        return next(index for index, item in enumerate(self._items) if re.match(rf"{name}\b", item.code))

    def _first(self, star: str) -> int:
        return next((index for index, item in enumerate(self._items) if item.code.startswith(star)), len(self._items))

    def remove(self, name: str) -> None:
        del self._items[self._index(name)]
        star = self._first("*")
        if self._items[star:] and self._items[star].code == "*" and star + 1 == self._first("**"):
            del self._items[star]

    def rename(self, old: str, new: str) -> None:
        item = self._items[index := self._index(old)]
        self._items[index] = item.spelled(new + item.code.removeprefix(old))

    def redeclare(self, name: str, code: str) -> None:
        item = self._items[index := self._index(name)]
        self._items[index] = item.spelled(code)

    def give_default(self, name: str, default: str) -> None:
        item = self._items[index := self._index(name)]
        self._items[index] = item.spelled(with_default(item.code, default))

    def reorder(self, names: Sequence[str]) -> None:
        """Put these in this order, in the places that they have between them."""
        indexes = [self._index(name) for name in names]
        for index, item in zip(sorted(indexes), [self._items[each] for each in indexes], strict=True):
            self._items[index] = item

    def add(self, code: str, passing: Passing, after: str | None) -> None:
        """Behind the parameter `after`, else at the end of those that are passed in the same way."""
        if passing is Passing.KEYWORD and self._first("*") == self._first("**"):
            self._items.insert(self._first("**"), Item("*"))
        first, last = (self._first("*") + 1, self._first("**")) if passing is Passing.KEYWORD else (0, self._first("*"))
        index = last if after is None else self._index(after) + 1 if after else 0
        self._items.insert(min(max(first, index), last), Item(code))

    def splice(self, width: int) -> Splice:
        return self._listing.holding(self._items, width)


def with_default(code: str, default: str) -> str:
    """An annotation is widened to let None in."""
    if ":" not in code:
        return f"{code}={default}"
    widen = default == "None" and not re.search(r"None|Optional|Any|['\"]", code)
    return f"{code}{' | None' * widen} = {default}"
