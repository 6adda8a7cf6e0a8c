"""A parameter that keeps its name, and stands for another shape of value or another kind of callback."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from main2main.checks.annotations import NONE, Annotations, differ
from main2main.checks.overrides import overridden
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role
from main2main.index import terms
from main2main.index.constructors import Callee, callable_of
from main2main.index.definitions import Class, Function
from main2main.index.terms import Term
from main2main.index.world import World
from main2main.uses.records import Call, Def


class _Declared(NamedTuple):
    """One parameter's annotation, at one revision."""

    node: ast.expr
    reader: Annotations

    @classmethod
    def of(cls, name: str, callee: Callee, world: World) -> _Declared | None:
        parameter = callee.signature.get(name)
        if parameter is None or parameter.annotation is None:
            return None
        home = next((each for each in callee.parts if isinstance(each, Class) and each.get(name)), callee.parts[0])
        return cls(ast.parse(parameter.annotation, mode="eval").body, Annotations(home, world))

    def differs(self, other: _Declared) -> bool:
        return differ(self.reader.shapes(self.node) - NONE, other.reader.shapes(other.node) - NONE)


def check_call(use: Call, case: Case) -> Iterator[Problem]:
    # What is passed cannot be seen. It is taken to be right for the start of a range, if it ran there.
    is_dated = case.old is not case.new and not case.on_release and case.old.runs(use.guard)
    after = callable_of(case.new, use.term) if is_dated else None
    before = callable_of(case.old, use.term) if after and after.is_upstream else None
    if not before or not after:
        return
    # What an override hands on came from upstream, in the new shape.
    may_differ = before != after and terms.SUPER not in use.term
    if not may_differ and case.catalogue.defined.isdisjoint((*use.positional, *use.keywords)):
        return
    slots = (each.name for each in before.signature.positional)
    kind = Kind.FIELD_ADDED if after.is_record else Kind.CALL_PARAM_ADDED
    for name, argument in [*zip(slots, use.positional, strict=False), *((each, each) for each in use.keywords)]:
        was, now = _Declared.of(name, before, case.old), _Declared.of(name, after, case.new)
        if was and now and argument in case.catalogue.defined and (forms := _recalled(was, now)):
            yield _problem(kind, Role.CALL, before.term, name, forms, "Give it a function of the new form.")
        elif was and now and may_differ and was.differs(now):
            yield _problem(kind, Role.CALL, before.term, name, _spelt(was, now), "Pass it in the new form.")


def check_override(use: Def, case: Case) -> Iterator[Problem]:
    if case.old is case.new or case.on_release:
        return
    before, after = overridden(case.old, use), overridden(case.new, use)
    if before and after and not before.takes_as(after) and (own := case.new.function(use.term)):
        sides = (before, case.old), (after, case.new), (own, case.new)
        for name in own.signature.names:
            was, now, mine = (_Declared.of(name, Callee((each,), bound=True), world) for each, world in sides)
            if was and now and mine and was.differs(now) and mine.differs(now) and _is_worked_on(name, own):
                advice = "Handle the new form, and declare it."
                yield _problem(Kind.OVERRIDE_SIGNATURE, Role.DEFINITION, before.term, name, _spelt(was, now), advice)


def _spelt(was: _Declared, now: _Declared) -> tuple[str, str]:
    return ast.unparse(was.node), ast.unparse(now.node)


def _recalled(before: _Declared, after: _Declared) -> tuple[str, str] | None:
    was, now = before.reader.callback(before.node), after.reader.callback(after.node)
    if was and now and (was.parameters != now.parameters or differ(was.result, now.result)):
        return was.text, now.text
    return None


def _is_worked_on(name: str, own: Function) -> bool:
    """More than handed on to the original."""
    handed_on = (node for node in ast.walk(own.node) if isinstance(node, ast.Call))
    spared = {id(part) for call in handed_on if re.match(r"super\(", ast.unparse(call.func)) for part in ast.walk(call)}
    return any(isinstance(each, ast.Name) and each.id == name and id(each) not in spared for each in ast.walk(own.node))


def _problem(kind: Kind, role: Role, term: Term, name: str, forms: tuple[str, str], advice: str) -> Problem:
    message = f"`{short(term)}` takes another kind of value for `{name}`."
    old, new = (f"{name}: {form}" for form in forms)
    return Problem(kind, term, role, message, advice, old, new, detail=name)
