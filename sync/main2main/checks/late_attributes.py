"""A constructor that reads what upstream's has stopped setting, and now leaves to a later method."""

import re
from collections.abc import Iterator

from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role
from main2main.index import outline, terms
from main2main.index.constructors import run_by
from main2main.index.definitions import Class, Function
from main2main.index.world import World
from main2main.uses.records import Def

_ATTRIBUTE = re.compile(r"self\.(\w+)")


def check(use: Def, case: Case) -> Iterator[Problem]:
    if not use.term.endswith(".__init__") or case.old is case.new:
        return
    own, was, cls = case.new.function(use.term), case.old.cls(use.owner), case.new.cls(use.owner)
    if not (own and was and cls):
        return
    dropped = _set_by_constructors(case.old, was) - _set_by_constructors(case.new, cls)
    for name in sorted(dropped.intersection(_ATTRIBUTE.findall(outline.code_only(own.body)))) if dropped else ():
        early = [each for each in run_by(case.old, own, was) if name in each.stores]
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


def _set_by_constructors(world: World, cls: Class) -> set[str]:
    """At a glance, without parsing."""
    constructors = filter(None, (world.method([base], "__init__") for base in world.upstream_classes(cls)))
    return {name for each in constructors for name in each.may_store}


def _only_later(name: str, classes: list[Class], run: list[Function]) -> Function | None:
    """A method that sets the attribute, if none does while the constructors run."""
    setters = [method for cls in classes for method in cls.setters(name)]
    in_time = any(setter is each or f"self.{setter.name}(" in each.body for setter in setters for each in run)
    return setters[0] if run and setters and not in_time and not any(cls.get(name) for cls in classes) else None
