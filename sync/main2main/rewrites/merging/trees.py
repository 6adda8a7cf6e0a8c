"""A three-way merge of syntax trees, so that a copy which was laid out anew or edited nearby still merges."""

import ast
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from main2main.rewrites.learning.alignment import align, children, glimpse, is_block, plain
from main2main.rewrites.text.layout import fitted, on_one_line, reindent
from main2main.rewrites.text.listing import Item, Listing
from main2main.rewrites.text.names import dotted
from main2main.rewrites.text.source import Interpolated, Source, Splice, span_of
from main2main.rewrites.unsure import Unsure

type Block = Sequence[ast.stmt]


@dataclass(frozen=True, slots=True)
class Hunk:
    splice: Splice
    within: ast.AST | None
    """The node of ours that it changes. None if it is whole lines."""
    taken: Sequence[ast.AST] = ()
    lost: Sequence[ast.AST] = ()


@dataclass(frozen=True)
class Merge:
    """Carries upstream's change from `base` to `theirs` over to `ours`, the plugin's copy."""

    before: Source
    after: Source
    copy: Source
    translate: Callable[[ast.AST, ast.AST], list[Splice]]
    """Given a node of theirs and where it lands, what has to change in its code."""
    stands_in: Callable[[ast.expr, ast.expr], bool]
    """Whether a callee of ours takes the arguments that one of theirs does."""
    width: int

    def blocks(self, base: Block, theirs: Block, ours: Block) -> Iterator[Hunk]:
        """Statements that all three have are merged one by one. Between them, only one side may have changed."""
        base, theirs, ours = (_without_docstring(each) for each in (base, theirs, ours))
        if _same(base, theirs) or _same(theirs, ours):
            return
        to_theirs, to_ours = align(base, theirs), align(base, ours)
        anchors = [(each, to_theirs[each], to_ours[each]) for each in base if each in to_theirs and each in to_ours]
        sides = (base, theirs, ours)
        starts = (0, 0, 0)
        for anchor in (*anchors, None):
            ends = (
                [side.index(each) for side, each in zip(sides, anchor, strict=True)] if anchor else [*map(len, sides)]
            )
            old, new, own = (side[start:end] for side, start, end in zip(sides, starts, ends, strict=True))
            if _same(old, new) or _same(new, own):
                pass
            elif _same(old, own) and ours:
                yield self._statements(old, new, ours, starts[2], ends[2])
            elif ours and [to_theirs.get(each) for each in old] == list(new):
                for each in (each for each in old if plain(each) != plain(to_theirs[each])):
                    yield from self._statement(each, to_theirs[each], self._strayed(each, (own or ours)[0]))
            elif starts[2] and _same(old, new[len(new) - len(old) :]) and (more := _new_attributes(old, new, ours)):
                yield self._statements([], more, ours, starts[2], starts[2])
            else:
                raise _conflict((own or ours[max(starts[2] - 1, 0) :] or self.copy.tree.body)[0])
            if anchor:
                yield from self._statement(*anchor)
            starts = (ends[0] + 1, ends[1] + 1, ends[2] + 1)

    def _strayed(self, base: ast.stmt, near: ast.stmt) -> ast.stmt:
        """The copy's version of a simple statement that it has in another place, if there can be no mistaking it."""

        def versions(source: Source, inside: ast.stmt) -> list[ast.stmt]:
            found = (each for each in ast.walk(source.function(inside) or inside) if isinstance(each, ast.stmt))
            return [each for each in found if _identity(each) == _identity(base)]

        found = versions(self.copy, near)
        if hasattr(base, "body") or len(found) != 1 or len(versions(self.before, base)) != 1:
            raise _conflict(near)
        return found[0]

    def _statements(self, old: Block, new: Block, block: Block, first: int, last: int) -> Hunk:
        """Puts their statements in the place of ours from `first` up to `last`, which may be none."""
        copy, after, own = self.copy, self.after, block[first:last]
        beside = block[min(first, len(block) - 1)]
        if own:
            start, end = copy.lines(own[0])[0], copy.lines(own[-1])[1]
            if _alike(_comments(copy, own[0]), _comments(self.before, old[0])):
                start = copy.comments_above(start)
            if not new and copy.text.endswith("\n\n", 0, start):
                start -= copy.text.startswith("\n", end) or last == len(block)
        else:
            start = end = copy.lines(block[first - 1])[1] if first else copy.comments_above(copy.lines(block[0])[0])
        text = ""
        if new:
            splices = [splice for each in new for splice in self.translate(each, beside)]
            above, opening = _comments(after, new[0]), after.lines(new[0])[0]
            # A comment that was there before belongs to the statement that had it.
            fresh = above.strip() not in self.before.text or bool(own and start < copy.lines(own[0])[0])
            text = after.between(opening - len(above) * fresh, after.lines(new[-1])[1], splices)
            if first and not own and after.text.endswith("\n\n", 0, opening - len(above)):
                text = "\n" + text
            text = self._indented(text, new[0], beside)
            text = "\n" * (start == len(copy.text) and not copy.text.endswith("\n")) + text
        return Hunk(Splice(start, end, text), None, new, own)

    def _statement(self, base: ast.stmt, theirs: ast.stmt, ours: ast.stmt) -> list[Hunk]:
        hunks = list(self._nodes(base, theirs, ours))
        if not hunks or not self.copy.owns_lines(ours):
            return hunks
        edited = self.copy.between(*self.copy.lines(ours), [each.splice for each in hunks])
        too_wide = _widest(edited) > max(self.width, _widest(self.copy.between(*self.copy.lines(ours))))
        needlessly_wrapped = "\n" not in self.after.code(theirs) and edited.count("\n") > 1
        if (
            (too_wide or needlessly_wrapped)
            and plain(base) == plain(ours)
            and "#" not in edited
            and not hasattr(ours, "body")
        ):
            hunks = [self._replacement(theirs, ours)]
        old, new, own = _comments(self.before, base), _comments(self.after, theirs), _comments(self.copy, ours)
        if _alike(old, own) and not _alike(old, new) and not hasattr(ours, "body"):
            start = self.copy.lines(ours)[0]
            hunks.insert(0, Hunk(Splice(start - len(own), start, self._indented(new, theirs, ours)), None))
        return hunks

    def _nodes(self, base: ast.AST, theirs: ast.AST, ours: ast.AST) -> Iterator[Hunk]:
        if plain(theirs) in (plain(base), plain(ours)):
            return
        if isinstance(base, ast.Call) and isinstance(theirs, ast.Call) and isinstance(ours, ast.Call):
            yield from self._calls(base, theirs, ours)
        elif isinstance(base, ast.BinOp) and plain(base) == plain(ours) and "#" not in self.copy.code(ours):
            # In `a | b | c`, a new operand shifts all the others in the tree.
            yield self._replacement(theirs, ours)
        elif self._shaped_alike(base, theirs, ours):
            for (old, new), (_, own) in zip(children(base, theirs) or (), children(base, ours) or (), strict=True):
                yield from self._nodes(old, new, own)
            for name, block in ast.iter_fields(base):
                if is_block(block):
                    yield from self.blocks(block, getattr(theirs, name), getattr(ours, name))
        elif plain(base) == plain(ours):
            yield self._replacement(theirs, ours)
        else:
            yield self._further_operands(base, theirs, ours)

    def _shaped_alike(self, base: ast.AST, theirs: ast.AST, ours: ast.AST) -> bool:
        """Whether they can be merged part by part. A part that has no place in the text cannot be replaced alone."""
        to_theirs, to_ours = children(base, theirs), children(base, ours)
        if to_theirs is None or to_ours is None or isinstance(base, Interpolated):
            return False
        for name in ("orelse", "finalbody"):
            if isinstance(getattr(base, name, None), list) and not _same(getattr(base, name), getattr(theirs, name)):
                sides = zip((self.before, self.after, self.copy), (base, theirs, ours), strict=True)
                openings = {_opening(source, getattr(node, name)) for source, node in sides}
                if len(openings) > 1:
                    return False
        parts = ((old, new, own) for (old, new), (_, own) in zip(to_theirs, to_ours, strict=True))
        placeless = (each for each in parts if not hasattr(each[0], "lineno") and plain(each[0]) != plain(each[1]))
        return all(self._shaped_alike(*each) for each in placeless)

    def _calls(self, base: ast.Call, theirs: ast.Call, ours: ast.Call) -> Iterator[Hunk]:
        calls = (base, theirs, ours)
        old, new, own = ({each.arg or plain(each): each for each in call.keywords} for call in calls)
        same_arguments = _same(base.args, theirs.args) and _same(base.keywords, theirs.keywords)
        if plain(base.func) != plain(theirs.func) and not same_arguments and plain(base) == plain(ours):
            yield self._replacement(theirs, ours)
            return
        # New arguments are for upstream's callee, and a new callee is for upstream's arguments.
        same_callee = plain(ours.func) in (plain(base.func), plain(theirs.func)) or self.stands_in(
            ours.func, theirs.func
        )
        if (plain(base.func) != plain(theirs.func) and plain(base) != plain(ours) and len(old) != len(own)) or not (
            same_arguments or same_callee
        ):
            raise _conflict(ours)
        yield from self._nodes(base.func, theirs.func, ours.func)

        inner: dict[ast.AST, list[Hunk]] = {}
        positional: list[ast.AST] = [*ours.args]
        if len(base.args) == len(theirs.args) == len(ours.args):
            inner = {each[2]: list(self._nodes(*each)) for each in zip(base.args, theirs.args, ours.args, strict=True)}
        elif _same(base.args, ours.args):
            positional = [next((its for its in ours.args if plain(its) == plain(each)), each) for each in theirs.args]
        elif not (_same(base.args, theirs.args) or _same(theirs.args, ours.args)):
            raise _conflict(ours)
        keywords: list[ast.AST] = [*ours.keywords]
        for name in dict.fromkeys([*old, *new]):
            was, now, mine = (plain(side[name]) if name in side else None for side in (old, new, own))
            if now in (was, mine):
                continue
            if was and now and mine:
                inner[own[name]] = list(self._nodes(old[name], new[name], own[name]))
            elif was != mine:
                raise _conflict(ours)
            elif now:
                keywords.insert(sum(1 for _ in itertools.takewhile(_is_named, keywords)), new[name])
            else:
                keywords.remove(own[name])
        if [*positional, *keywords] == [*ours.args, *ours.keywords]:
            yield from (hunk for hunks in inner.values() for hunk in hunks)
        else:
            yield self._arguments(ours, [*positional, *keywords], inner)

    def _arguments(self, call: ast.Call, arguments: list[ast.AST], inner: dict[ast.AST, list[Hunk]]) -> Hunk:
        copy, listing = self.copy, Listing(self.copy, call)
        items: dict[ast.AST, Item] = dict(
            zip(sorted([*call.args, *call.keywords], key=span_of), listing.items, strict=True)
        )
        if any(isinstance(each, ast.GeneratorExp) for each in (*call.args, *arguments)):
            raise _conflict(call)

        def item(node: ast.AST) -> Item:
            if node not in items:
                return Item(self._code(node, call, ""))
            code = copy.code(node, [each.splice for each in inner.get(node, ())])
            return items[node].spelled(items[node].code.replace(copy.code(node), code))

        hunks = [hunk for each in inner.values() for hunk in each]
        taken = [each for each in arguments if each not in items] + [node for each in hunks for node in each.taken]
        lost = [each for each in items if each not in arguments] + [node for each in hunks for node in each.lost]
        return Hunk(listing.holding([item(each) for each in arguments], self.width), call, taken, lost)

    def _further_operands(self, base: ast.AST, theirs: ast.AST, ours: ast.AST) -> Hunk:
        """Upstream made `a` into `a or b`, and the copy has `a or c`."""
        if isinstance(theirs, ast.BoolOp) and isinstance(ours, ast.BoolOp) and type(theirs.op) is type(ours.op):
            old = base.values if isinstance(base, ast.BoolOp) and type(base.op) is type(ours.op) else [base]
            if _same(old, theirs.values[: len(old)]) and _same(old, ours.values[: len(old)]):
                more = [each for each in theirs.values[len(old) :] if plain(each) not in map(plain, ours.values)]
                indent = self.copy.indent(self.copy.start(ours))
                inner = indent + self.copy.indent_step
                codes = [*map(self.copy.code, ours.values), *(self._code(each, ours, inner) for each in more)]
                loose = (isinstance(each, ast.BoolOp | ast.IfExp | ast.NamedExpr) for each in (*ours.values, *more))
                codes = [f"({code})" if needed else code for code, needed in zip(codes, loose, strict=True)]
                word = "or" if isinstance(ours.op, ast.Or) else "and"
                code = f" {word} ".join(codes)
                if len(code) > self.width - len(inner) - ours.col_offset or "\n" in code:
                    code = f"(\n{inner}" + f"\n{inner}{word} ".join(codes) + f"\n{indent})"
                if "#" not in self.copy.code(ours):
                    return Hunk(self.copy.replacing(ours, code), ours, more)
        raise _conflict(ours)

    def _replacement(self, theirs: ast.AST, ours: ast.AST) -> Hunk:
        code = self._code(theirs, ours, self.copy.indent(self.copy.start(ours)))
        if isinstance(ours, ast.GeneratorExp) and not isinstance(theirs, ast.GeneratorExp):
            code = f"({code})"  # Its parentheses may be those of the call.
        elif isinstance(ours, ast.expr) and not isinstance(theirs, ast.Starred | ast.Slice):
            start, end = self.copy.start(ours), self.copy.end(ours)
            room = self.width - (start - self.copy.line_start(start)) - (self.copy.next_line(end) - end)
            operand = isinstance(self.copy.parent(ours), ast.BinOp)
            code = fitted(self.copy, ours, on_one_line(code, len(code) if operand else room))
        return Hunk(self.copy.replacing(ours, code), ours, [theirs], [ours])

    def _code(self, theirs: ast.AST, at: ast.AST, indent: str) -> str:
        code = self.after.code(theirs, self.translate(theirs, at))
        return reindent(code, self.after.indent(self.after.start(theirs)), indent)

    def _indented(self, lines: str, theirs: ast.AST, ours: ast.AST) -> str:
        old, new = self.after.indent(self.after.start(theirs)), self.copy.indent(self.copy.start(ours))
        return reindent("\n" + lines, old, new)[1:]


def _conflict(ours: ast.AST) -> Unsure:
    return Unsure(f"upstream's change conflicts with the copy's own, near `{glimpse(ours)}`")


def _new_attributes(old: Block, new: Block, ours: Block) -> Block:
    """What upstream put before the old statements, if it only stores values in attributes that the copy lacks."""
    added, known = new[: len(new) - len(old)], {plain(each) for node in ours for each in ast.walk(node)}
    for statement in added:
        match statement:
            case ast.Assign([ast.Attribute() as target], value) if dotted(value) and plain(target) not in known:
                continue
        return []
    return added


def _identity(statement: ast.stmt) -> str:
    """What it assigns to, or else all of it."""
    return plain(statement.targets[0]) if isinstance(statement, ast.Assign) else plain(statement)


def _is_named(keyword: ast.AST) -> bool:
    return isinstance(keyword, ast.keyword) and keyword.arg is not None


def _same(one: Sequence[ast.AST], other: Sequence[ast.AST]) -> bool:
    return list(map(plain, one)) == list(map(plain, other))


def _without_docstring(block: Block) -> Block:
    return [each for each in block if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))]


def _opening(source: Source, block: Block) -> str:
    return "" if not block else "elif" if source.code(block[0]).startswith("elif") else "else"


def _comments(source: Source, statement: ast.stmt) -> str:
    start = source.line_start(source.start(statement))
    return source.between(source.comments_above(start), start)


def _alike(one: str, other: str) -> bool:
    """Comments, however they are wrapped."""
    return one.replace("#", " ").split() == other.replace("#", " ").split()


def _widest(lines: str) -> int:
    return max(map(len, lines.split("\n")))
