"""Which statement or call of one version became which of another, whatever the layout."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import TypeVar

Node = TypeVar("Node", bound=ast.AST)

_ALIKE = 0.55


@lru_cache(maxsize=8192)
def plain(node: ast.AST) -> str:
    """The code without its layout and comments."""
    return ast.unparse(node)


@lru_cache(maxsize=8192)
def _words(code: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", code))


def _overlap(one: str, other: str) -> float:
    ours, theirs = _words(one), _words(other)
    return 2 * (ours & theirs).total() / (ours.total() + theirs.total() or 1)


def likeness(one: ast.AST, other: ast.AST) -> float:
    """From 0 to 1. Two compound statements with one head are alike, and so are two assignments to one target."""
    first, second = plain(one), plain(other)
    whole = _overlap(first, second)
    if type(one) is not type(other):
        return 0 if isinstance(one, ast.stmt) else whole
    end = " = " if isinstance(one, ast.Assign) else "\n"
    return (whole + 1.2) / 2.2 if first.partition(end)[0] == second.partition(end)[0] else whole


def align(olds: Sequence[Node], news: Sequence[Node]) -> dict[Node, Node]:
    """Equal nodes first, then the most alike between them. The order is kept."""
    pairs: dict[Node, Node] = {}
    matcher = SequenceMatcher(None, [plain(each) for each in olds], [plain(each) for each in news], autojunk=False)
    for verb, start, end, new_start, new_end in matcher.get_opcodes():
        if verb == "equal":
            pairs.update(zip(olds[start:end], news[new_start:new_end], strict=True))
        else:
            pairs.update(_most_alike(olds[start:end], news[new_start:new_end]))
    return pairs


def _most_alike(olds: Sequence[Node], news: Sequence[Node]) -> dict[Node, Node]:
    scores = ((likeness(old, new), -i, -j) for i, old in enumerate(olds) for j, new in enumerate(news))
    chosen: list[tuple[int, int]] = []
    for score, i, j in sorted(scores, reverse=True):
        if score >= _ALIKE and all((i - k) * (j - m) > 0 for k, m in chosen):
            chosen.append((i, j))
    return {olds[-i]: news[-j] for i, j in chosen}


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
