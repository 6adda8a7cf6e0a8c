"""Which statement or call of one version became which of another, whatever the layout."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache

_ALIKE = 0.55
_LONG = 4
_GLIMPSE = 60


@lru_cache(maxsize=8192)
def plain(node: ast.AST) -> str:
    """The code without its layout and comments."""
    return ast.unparse(node)


def glimpse(node: ast.AST) -> str:
    """Names a node in a message. A line number would be stale after the next edit."""
    line = plain(node).partition("\n")[0]
    return line if len(line) <= _GLIMPSE else f"{line[: _GLIMPSE - 3].rstrip()}..."


@lru_cache(maxsize=8192)
def _words(code: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", code))


def _overlap(one: str, other: str) -> float:
    ours, theirs = _words(one), _words(other)
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total() or 1)


def likeness(one: ast.AST, other: ast.AST) -> float:
    """From 0 to 1. Two compound statements with one head are alike, and so are two assignments to one target."""
    first, second = plain(one), plain(other)
    if type(one) is not type(other):
        return 0 if isinstance(one, ast.stmt) else _overlap(first, second)
    whole = 1 if first == second else _overlap(first, second)
    end = " = " if isinstance(one, ast.Assign) else "\n"
    return (whole + 1.2) / 2.2 if first.partition(end)[0] == second.partition(end)[0] else whole


def align[Node: ast.AST](olds: Sequence[Node], news: Sequence[Node]) -> dict[Node, Node]:
    """The pairs, in order, that account for the most code. Long equal stretches are taken as read."""
    matcher = SequenceMatcher(None, [plain(each) for each in olds], [plain(each) for each in news], autojunk=False)
    pairs: dict[Node, Node] = {}
    done = new_done = 0
    for start, new_start, length in matcher.get_matching_blocks():
        if length >= _LONG or start == len(olds):
            pairs.update(_most_alike(olds[done:start], news[new_done:new_start]))
            done, new_done = start + length, new_start + length
            pairs.update(zip(olds[start:done], news[new_start:new_done], strict=True))
    return pairs


def _most_alike[Node: ast.AST](olds: Sequence[Node], news: Sequence[Node]) -> list[tuple[Node, Node]]:
    row: list[tuple[float, list[tuple[Node, Node]]]] = [(0, [])] * (len(news) + 1)
    for old in olds:
        above, row = row, row[:1]
        for new, (score, pairs), without_old in zip(news, above, above[1:], strict=False):
            options = [without_old, row[-1]]
            if (alike := likeness(old, new)) >= _ALIKE:
                options.append((score + alike**2 * _words(plain(old)).total(), [*pairs, (old, new)]))
            row.append(max(options, key=lambda option: option[0]))
    return row[-1][1]


def children(one: ast.AST, other: ast.AST) -> list[tuple[ast.AST, ast.AST]] | None:
    """The parts of two nodes, side by side, if the nodes differ in nothing else. Blocks are not among them."""
    if type(one) is not type(other):
        return None
    pairs = []
    for name, ours in ast.iter_fields(one):
        theirs = getattr(other, name)
        if name in ("ctx", "kind") or is_block(ours) or is_block(theirs):
            continue
        ours, theirs = (each if isinstance(each, list) else [each] for each in (ours, theirs))
        if len(ours) != len(theirs):
            return None
        for left, right in zip(ours, theirs, strict=True):
            if isinstance(left, ast.AST) and isinstance(right, ast.AST) and left._fields and right._fields:
                pairs.append((left, right))
            elif type(left) is not type(right) or not (isinstance(left, ast.AST) or left == right):
                return None
    return pairs


def is_block(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(each, ast.stmt) for each in value)
