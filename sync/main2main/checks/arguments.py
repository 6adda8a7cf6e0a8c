"""A parameter that keeps its name, and stands for another shape of value or another kind of callback."""

import ast
import re
from collections.abc import Iterator

from main2main.checks.annotations import NONE, Annotations, differ
from main2main.checks.overrides import overridden
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role
from main2main.index import terms
from main2main.index.constructors import callable_of
from main2main.index.definitions import Function
from main2main.uses.records import Call, Def


def check_call(use: Call, case: Case) -> Iterator[Problem]:
    if case.old is case.new or not (after := callable_of(case.new, use.term)) or not after.is_upstream:
        return
    before = callable_of(case.old, use.term)
    if (
        not before
        or not isinstance(was := before.parts[0], Function)
        or not isinstance(now := after.parts[0], Function)
    ):
        return
    given = [each.name for each in before.signature.positional[: len(use.positional)]]
    old, new = Annotations(was, case.old), Annotations(now, case.new)
    for name, argument in [*zip(given, use.positional, strict=False), *((each, each) for each in use.keywords)]:
        if argument in case.catalogue.defined and (forms := _recalled(name, old, new)):
            yield _problem(Kind.CALL_PARAM_ADDED, Role.CALL, was, name, forms, "Give it a function of the new form.")
        # What an override hands on came from upstream, in the new shape.
        elif was is not now and terms.SUPER not in use.term and (forms := _reshaped(name, old, new)):
            yield _problem(Kind.CALL_PARAM_ADDED, Role.CALL, was, name, forms, "Pass it in the new form.")


def check_override(use: Def, case: Case) -> Iterator[Problem]:
    if case.old is case.new or case.on_release:
        return
    before, after = overridden(case.old, use), overridden(case.new, use)
    if before and after and before is not after and (own := case.new.function(use.term)):
        old, new, mine = Annotations(before, case.old), Annotations(after, case.new), Annotations(own, case.new)
        for name in own.signature.names:
            if (forms := _reshaped(name, old, new)) and _reshaped(name, mine, new) and _is_worked_on(name, own):
                advice = "Handle the new form, and declare it."
                yield _problem(Kind.OVERRIDE_SIGNATURE, Role.DEFINITION, before, name, forms, advice)


def _reshaped(name: str, old: Annotations, new: Annotations) -> tuple[str, str] | None:
    was, now = old.of(name), new.of(name)
    if was and now and differ(old.shapes(was) - NONE, new.shapes(now) - NONE):
        return ast.unparse(was), ast.unparse(now)
    return None


def _recalled(name: str, old: Annotations, new: Annotations) -> tuple[str, str] | None:
    was, now = old.callback(old.of(name)), new.callback(new.of(name))
    if was and now and (was.parameters != now.parameters or differ(was.result, now.result)):
        return was.text, now.text
    return None


def _is_worked_on(name: str, own: Function) -> bool:
    """More than handed on to the original."""
    handed_on = (node for node in ast.walk(own.node) if isinstance(node, ast.Call))
    spared = {id(part) for call in handed_on if re.match(r"super\(", ast.unparse(call.func)) for part in ast.walk(call)}
    return any(isinstance(each, ast.Name) and each.id == name and id(each) not in spared for each in ast.walk(own.node))


def _problem(kind: Kind, role: Role, function: Function, name: str, forms: tuple[str, str], advice: str) -> Problem:
    message = f"`{short(function.term)}` takes another kind of value for `{name}`."
    old, new = (f"{name}: {form}" for form in forms)
    return Problem(kind, function.term, role, message, advice, old, new, detail=name)
