"""A copy of an upstream function that lacks a change made to the original.

Functions are compared statement by statement, without layout or comments. A change counts only if it touches what
the copy took over: a statement that the copy still has, or a gap between two that it has side by side.
"""

import ast
import difflib
import functools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from main2main.changes import BodyChanged, StatementChanged
from main2main.checks.overrides import overridden
from main2main.checks.patches import definition_of
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role, Severity
from main2main.index import terms
from main2main.index.definitions import Class, Function
from main2main.uses.records import Def, Patch, Style

_TOKEN = re.compile(r"""#[^\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\w+|[^\s\w(),\\]""")
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
_TELLING = 5
"""Tokens. A shorter statement, such as `return None`, is in any function."""
_LONG = 12
"""Shared tokens that make two statements comparable, however they start."""
_DISTINCTIVE = 9
"""Tokens of a statement that was copied rather than written twice."""
_ALIKE = 0.7
_COMMON_NAME = 6
"""Files. A name that was edited in more, such as `forward`, says nothing about where a function came from."""
_COPIED_SHARE = 0.6


class Line(NamedTuple):
    """A simple statement, or the head of a compound one."""

    tokens: tuple[str, ...]
    number: int
    """Counted from the `def`."""
    text: str


def check_definition(use: Def, case: Case) -> Iterator[Problem]:
    if case.on_release:
        return
    before, after = overridden(case.old, use), overridden(case.new, use)
    is_override = before and after and after.name == terms.leaf(use.term)
    if before and after and is_override and (before is not after or case.is_audit):
        own = case.new.function(use.term)
        if own and (before.term == after.term or _is_copy(own, before)):
            yield from _drift(own, before, after, case)
    if not case.is_audit and use.term not in case.catalogue.replacements:
        for own, original, edited in _namesakes(use, case):
            if original is not before and _is_copy(own, original):
                yield from _drift(own, original, edited, case)
                break
        else:
            yield from _strays(use, before, case)


def check_patch(use: Patch, case: Case) -> Iterator[Problem]:
    if use.style is Style.REPLACE and use.replacement and not case.on_release:
        before, after = case.old.function(use.term), case.new.function(use.term)
        if before and after and after.is_upstream and (before is not after or case.is_audit):
            own = case.new.function(use.replacement)
            if own and not own.is_upstream and (place := definition_of(own, case)):
                yield from (replace(problem, elsewhere=place) for problem in _drift(own, before, after, case))


def _namesakes(use: Def, case: Case) -> Iterator[tuple[Function, Function, Function]]:
    """With no link to follow: the plugin's function, and each upstream one of its name, before and after an edit."""
    name = terms.leaf(use.term)
    edits = case.history.diff.edited.get(name, {})
    own = case.new.function(use.term) if 0 < len(edits) <= _COMMON_NAME else None
    if own is None:
        return
    # Many classes have a method of one name, so there the edit must have removed a line that the plugin's has.
    paths = [
        path
        for path, hunks in edits.items()
        if not use.owner or any(row in hunk for row in _rows(own) for hunk in hunks)
    ]
    for module in filter(None, map(case.old.upstream.file, paths)):
        for original in (each for each in module.functions() if each.name == name):
            edited = case.new.function(original.term)
            if edited and edited is not original and len(_rows(own) & _rows(original)) >= 2:
                yield own, original, edited


def _strays(use: Def, overridden: Function | None, case: Case) -> Iterator[Problem]:
    """A statement that a subclass took from another method of its base, and that upstream has rewritten."""
    was, now = (world.cls(use.owner) if use.owner else None for world in (case.old, case.new))
    if not was or not now or not (own := case.new.function(use.term)):
        return
    retired = _retired(tuple(case.old.upstream_classes(was)), tuple(case.new.upstream_classes(now)))
    for row in sorted(retired.keys() & _rows(own)) if retired else ():
        before, after = retired[row]
        line = next((each for each in _lines(own) if row in each.text and len(each.tokens) >= _DISTINCTIVE), None)
        if line and before is not overridden and line.tokens in (had := {each.tokens for each in _lines(before)}):
            fresh = [each for each in _lines(after) if each.tokens not in had and each.tokens[:2] == line.tokens[:2]]
            if successor := _closest(line, fresh, 0.4):
                message = f"`{short(before.term)}` changed a statement that this method shares."
                advice, forms = "Make the same change here.", (line.text, successor.text)
                problem = Problem(Kind.BODY_DRIFT, before.term, Role.DEFINITION, message, advice, *forms)
                change = StatementChanged(terms.place(before.term))
                yield replace(problem, change=change, severity=Severity.DRIFT, detail=row, line=line.number)


@functools.lru_cache(maxsize=256)
def _retired(old: tuple[Class, ...], new: tuple[Class, ...]) -> dict[str, tuple[Function, Function]]:
    """The lines that these classes no longer have, each with its method before and after."""
    now = {method.term: method for cls in new if cls not in old for method in cls.methods}
    edited = [(each, now[each.term]) for cls in old for each in cls.methods if now.get(each.term, each) is not each]
    gone = {row: (before, after) for before, after in edited for row in _rows(before) - _rows(after)}
    return {row: pair for row, pair in gone.items() if not any(row in cls.text for cls in new)}


@functools.lru_cache(maxsize=64)
def _rows(function: Function) -> set[str]:
    """The longer lines as they are written, for a quick look before parsing."""
    rows = (row.partition("  #")[0].strip() for row in function.body.split("\n"))
    return {row for row in rows if len(row) > 20}


def _is_copy(own: Function, original: Function) -> bool:
    mine = {line.tokens for line in _lines(own)}
    telling = [line.tokens in mine for line in _lines(original) if len(line.tokens) >= _TELLING]
    return sum(telling) >= max(3, _COPIED_SHARE * len(telling))


def _drift(own: Function, before: Function, after: Function, case: Case) -> Iterator[Problem]:
    if case.is_audit:
        yield from _differences(own, after)
        return
    # One that goes on to the original gets the change from there, unless it then sets the same attribute again.
    only_extends = f"super().{before.name}(" in own.text and not _is_copy(own, before)
    for anchor, removed, added in _missed(own, before, after):
        if only_extends and not re.match(r"self\.\w+(:.*)? = ", anchor.text):
            continue
        yield Problem(
            Kind.BODY_DRIFT,
            before.term,
            Role.DEFINITION,
            f"`{short(before.term)}` changed in code that this copy shares.",
            "Make the same change in the copy.",
            "\n".join(line.text for line in removed),
            "\n".join(line.text for line in added),
            BodyChanged(terms.place(before.term), terms.place(after.term)),
            Severity.DRIFT,
            detail=(removed or added)[0].tokens,
            line=anchor.number,
        )


def _missed(own: Function, before: Function, after: Function) -> Iterator[tuple[Line, list[Line], list[Line]]]:
    """The changes that the copy lacks: its own line, and what upstream removed and added there."""
    mine, old, new = _lines(own), _lines(before), _lines(after)
    held, had, has = ({line.tokens for line in lines} for lines in (mine, old, new))
    twin = {
        start + at: there + at for start, there, size in _match(before, own).get_matching_blocks() for at in range(size)
    }
    variants = [line for line in mine if line.tokens not in had]
    for verb, start, end, new_start, new_end in _match(before, after).get_opcodes():
        added = [line for line in new[new_start:new_end] if line.tokens not in had]
        if verb == "insert":
            between = start - 1 in twin and twin.get(start) == twin[start - 1] + 1
            if between and any(line.tokens not in held for line in added) and _is_telling(*old[start - 1 : start + 1]):
                yield mine[twin[start]], [], added
        elif verb != "equal":
            for at in range(start, end):
                line = old[at]
                if line.tokens in has or not _is_telling(line):
                    continue
                successor = _closest(line, added)
                copy = mine[twin[at]] if at in twin else _adapted(line, successor, variants)
                if copy:
                    yield copy, [line], [successor] if successor else added


def _adapted(line: Line, successor: Line | None, mine: list[Line]) -> Line | None:
    """The copy's own variant of a line that upstream edited, if it lacks that edit."""
    words = set(line.tokens)
    near = [
        each for each in mine if each.tokens[:3] == line.tokens[:3] or len(words.intersection(each.tokens)) >= _LONG
    ]
    if successor is None or (copy := _closest(line, near, _ALIKE)) is None:
        return None
    gained, lost = set(successor.tokens) - words, words - set(successor.tokens)
    return copy if gained - set(copy.tokens) or (not gained and lost & set(copy.tokens)) else None


def _closest(line: Line, candidates: list[Line], least: float = 0.5) -> Line | None:
    matchers = (
        (difflib.SequenceMatcher(None, each.tokens, line.tokens, False), each)
        for each in candidates
        if _may_match(line, each, least)
    )
    scored = [(matcher.ratio(), each) for matcher, each in matchers]
    score, best = max(scored, default=(0, None))
    return best if score >= least else None


def _may_match(line: Line, other: Line, least: float) -> bool:
    """A bound on the ratio that costs next to nothing."""
    shared = sum(map(set(line.tokens).__contains__, other.tokens))
    return 2 * min(shared, len(line.tokens)) >= least * (len(line.tokens) + len(other.tokens))


def _differences(own: Function, original: Function) -> Iterator[Problem]:
    """Without a range it cannot be told who made a difference, so only what upstream has beyond the copy is shown."""
    if _is_copy(own, original):
        mine, theirs = _lines(own), _lines(original)
        held = {line.tokens for line in mine}
        gaps = [
            (start, theirs[a:b]) for verb, start, _, a, b in _match(own, original).get_opcodes() if verb == "insert"
        ]
        gaps = [
            (start, lines)
            for start, lines in gaps
            if any(_is_telling(each) and each.tokens not in held for each in lines)
        ]
        if gaps:
            lacking = [line.text for _, lines in gaps for line in lines]
            yield Problem(
                Kind.BODY_DRIFT,
                original.term,
                Role.DEFINITION,
                f"This copy of `{short(original.term)}` lacks {len(lacking)} of its statements.",
                "Take them over if they apply, or replace the copy with a `graft` edit.",
                new="\n".join(lacking),
                severity=Severity.DRIFT,
                line=mine[min(gaps[0][0], len(mine) - 1)].number,
            )


def _is_telling(*lines: Line) -> bool:
    return sum(len(line.tokens) for line in lines) >= _TELLING


@functools.lru_cache(maxsize=4096)
def _match(first: Function, second: Function) -> difflib.SequenceMatcher[int]:
    one, other = ([hash(line.tokens) for line in _lines(function)] for function in (first, second))
    return difflib.SequenceMatcher(None, one, other, autojunk=False)


@functools.lru_cache(maxsize=4096)
def _lines(function: Function) -> list[Line]:
    source = ["", "", *function.text.split("\n")]  # As `outline.parse` numbers them.

    def flatten(block: list[ast.AST]) -> Iterator[Line]:
        for node in block:
            inner = [each for name in _BLOCKS for each in getattr(node, name, ())]
            if hasattr(node, "lineno"):
                last = getattr(inner[0], "lineno", node.lineno) - 1 if inner else getattr(node, "end_lineno", 0)
                first, *others = source[node.lineno : max(last, node.lineno) + 1]
                rows = [row.strip() for row in (first.encode()[getattr(node, "col_offset", 0) :].decode(), *others)]
                text = " ".join(row for row in rows if row and not row.startswith("#"))
                tokens = [token.replace("'", '"') for token in _TOKEN.findall("\n".join(rows)) if token[0] != "#"]
                yield Line(tuple(tokens), node.lineno - function.node.lineno, text)
            yield from flatten(inner)

    return list(flatten(list(function.code)))
