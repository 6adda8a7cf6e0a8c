"""How upstream now says what it said with a name: `is_on()` became `envs.ON`, or `x.cache[0]` became `x.cache`."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.alignment import align, children, plain
from main2main.rewrites.learning.borrowing import Borrower
from main2main.rewrites.learning.commit import Commit
from main2main.rewrites.learning.rebinding import clauses, rebound
from main2main.rewrites.text.layout import fitted, reindent
from main2main.rewrites.text.names import dotted, last_name
from main2main.rewrites.text.source import Source, Splice
from main2main.rewrites.unsure import Unsure

_AGREEMENT = 0.8
_HABIT = 3


@dataclass(frozen=True, slots=True)
class Use:
    """A name with the first few things that are done to it."""

    node: ast.expr
    steps: tuple[str, ...]
    holes: tuple[ast.expr, ...]
    """What varies from one use to the next: the object that has the attribute, and the arguments."""


@dataclass(frozen=True, slots=True)
class Example:
    origin: Source
    uses: list[Use]
    changed: Use | None = None
    """Which of the uses became `new`. None if the code stayed, or changed in some larger way."""
    new: ast.expr | None = None
    alone: bool = False
    """Nothing else changed, in the statement or in what it reads, which might have made up for it."""

    @property
    def template(self) -> str | None:
        if self.changed is None or self.new is None:
            return None
        code = plain(self.new)
        for number, hole in enumerate(self.changed.holes):
            code = re.sub(rf"(?<![\w.]){re.escape(plain(hole))}(?!\w)", f"${number}", code)
        return f"{self.changed.steps} {code}"


def respell(
    fix: Fix, head: ast.expr, name: str, *, member: bool, near: ast.stmt | None = None
) -> tuple[ast.expr, Splice]:
    """The expression around a use of the name that upstream would rewrite, and the splice that does."""
    source, examples = fix.source, _examples(fix.commit, name, member)
    uses = _uses(source, head, member)
    for use in reversed(uses):
        alike = [each for each in examples if any(its.steps == use.steps for its in each.uses)]
        taught = [each for each in alike if each.alone and each.changed and each.changed.steps == use.steps]
        if not taught or not isinstance(getattr(use.node, "ctx", ast.Load()), ast.Load):
            continue
        votes = Counter(each.template for each in alike)
        best = max(taught, key=lambda each: votes[each.template])
        if votes[best.template] < _AGREEMENT * len(alike) or not (use.steps or _is_same_thing(uses, taught, best)):
            continue
        assert best.changed and best.new
        if not all(map(dotted, use.holes)) and any(
            (best.template or "").count(f"${number}") != 1 for number in range(len(use.holes))
        ):
            raise Unsure("upstream's new spelling would not evaluate the arguments once each")
        given = {plain(theirs): source.code(ours) for theirs, ours in zip(best.changed.holes, use.holes, strict=True)}
        code = Borrower(fix, best.origin, source, head, given, near=near).code(best.new)
        code = reindent(code, "", source.indent(source.start(use.node)))
        return use.node, source.replacing(use.node, fitted(source, use.node, code))
    raise Unsure(f"upstream's own code shows no one replacement for this use of `{name}`")


def _is_same_thing(uses: list[Use], taught: list[Example], best: Example) -> bool:
    """One bare name in the place of another says little, unless it only moved or is called just as it was."""
    if best.new and last_name(best.new) == last_name(uses[0].node):
        return True
    # An attribute is one value, though, and a replacement that upstream made again and again is that value.
    if uses[0].holes and sum(each.template == best.template for each in taught) >= _HABIT:
        return True
    calls = [use.steps for use in uses[1:2] if isinstance(use.node, ast.Call)]
    return sum([use.steps for use in each.uses[1:2]] == calls != [] for each in taught) >= 2


def _uses(source: Source, head: ast.expr, member: bool) -> list[Use]:
    uses = [Use(head, (), (head.value,) if member and isinstance(head, ast.Attribute) else ())]
    for outer in source.around(head):
        last, holes = uses[-1], list[ast.expr]()
        match outer:
            case ast.Attribute():
                step = f".{outer.attr}"
            case ast.Subscript() if outer.value is last.node:
                step = f"[{plain(outer.slice)}]"
            case ast.Call() if outer.func is last.node and not any(isinstance(a, ast.Starred) for a in outer.args):
                step = f"({len(outer.args)}, {[each.arg for each in outer.keywords]})"
                holes = [*outer.args, *(each.value for each in outer.keywords)]
            case _:
                break
        uses.append(Use(outer, (*last.steps, step), (*last.holes, *holes)))
    return uses


@lru_cache(maxsize=32)
def _examples(commit: Commit, name: str, member: bool) -> list[Example]:
    """Each use of the name in the files that the commit changed, unless it went with its whole statement."""

    def heads(node: ast.AST) -> list[ast.expr]:
        kinds = ast.Attribute if member else ast.Attribute | ast.Name
        found = (each for each in ast.walk(node) if isinstance(each, kinds) and last_name(each) == name)
        return [each for each in found if isinstance(each, ast.Attribute | ast.Name) and isinstance(each.ctx, ast.Load)]

    def within(before: Source, after: Source, was: ast.AST, now: ast.AST) -> Iterator[Example]:
        olds = list(clauses(was))
        if not any(name in plain(each) for each in olds):
            return
        pairs = {old: new for old, new in align(olds, list(clauses(now))).items() if name in plain(old)}
        for old, new in pairs.items():
            differences = list(_differences(old, new))
            alone = all(heads(each) for each, _ in differences)
            for head in heads(old):
                uses = _uses(before, head, member)
                changed = next(((use, to) for use in uses for each, to in differences if each is use.node), None)
                if changed and isinstance(to := changed[1], ast.expr):
                    helped = rebound(was, now, to, apart_from={*pairs, *pairs.values()})
                    yield Example(after, uses, changed[0], to, alone and not helped)
                else:
                    yield Example(after, uses)

    files = commit.changed(rf"\.{name}\b" if member else rf"{name}\b")
    return [each for file in files for sides in _bodies(*file, name) for each in within(*file, *sides)]


def _bodies(before: Source, after: Source, word: str) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Before and after, the module and those of its functions that held a word."""
    yield before.tree, after.tree
    for name, function in before.functions.items():
        if name in after.functions and word in before.code(function):
            yield function, after.functions[name]


def _differences(old: ast.AST, new: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
    """The smallest pairs of parts that differ."""
    if plain(old) != plain(new):
        pairs = children(old, new)
        if pairs is None:
            yield old, new
        for pair in pairs or ():
            yield from _differences(*pair)
