"""A constructor that reads what upstream's has stopped setting, and now leaves to a later method."""

import re
from collections.abc import Iterator

from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role
from main2main.index import outline, terms
from main2main.index.constructors import run_by
from main2main.index.definitions import Class, Function
from main2main.uses.records import Def

_ATTRIBUTE = re.compile(r"self\.(\w+)")


def check(use: Def, case: Case) -> Iterator[Problem]:
    if not use.term.endswith(".__init__") or case.old is case.new:
        return
    own, was, cls = case.new.function(use.term), case.old.cls(use.owner), case.new.cls(use.owner)
    if not (own and was and cls and case.new.upstream_classes(cls)):
        return
    for name in sorted(case.history.diff.redefined.intersection(_ATTRIBUTE.findall(outline.code_only(own.body)))):
        early = [each for each in run_by(case.old, own, was) if each in _setters(case.old.classes(was), name)]
        if early and (late := _only_later(name, case.new.classes(cls), run_by(case.new, own, cls))):
            yield Problem(
                Kind.ATTRIBUTE_REMOVED,
                terms.step(early[0].term.rpartition(".")[0], name),
                Role.DEFINITION,
                f"`self.{name}` is now set by `{short(late.term)}`, after this constructor has read it.",
                "Read it later, or compute it here.",
                new=late.line_with(f"self.{name}"),
                detail=name,
                line=own.text[own.text.index("def ") :].partition(f"self.{name}")[0].count("\n"),
            )


def _setters(classes: list[Class], name: str) -> list[Function]:
    return [method for cls in classes for method in cls.storers.get(name, ()) if name in method.stores]


def _only_later(name: str, classes: list[Class], run: list[Function]) -> Function | None:
    """A method that sets the attribute, if none does while the constructors run."""
    setters = _setters(classes, name)
    in_time = any(setter is each or f"self.{setter.name}(" in each.body for setter in setters for each in run)
    return setters[0] if run and setters and not in_time and not any(cls.get(name) for cls in classes) else None
