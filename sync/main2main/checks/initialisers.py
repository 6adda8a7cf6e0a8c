"""A constructor that stands in for upstream's, and so lacks an attribute that upstream has begun to set and read."""

import re
from collections.abc import Iterator

from main2main.changes import Added
from main2main.checks.attributes import is_set_by_patch
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role, Severity
from main2main.index import terms
from main2main.index.constructors import run_by
from main2main.index.definitions import Class, Function
from main2main.index.world import World
from main2main.uses.records import Patch, Style, Subclass


def check_subclass(use: Subclass, case: Case) -> Iterator[Problem]:
    cls = case.new.cls(use.term)
    if cls and case.old is not case.new and (own := case.new.method([cls], "__init__")):
        yield from _unset(own, cls, case.old.cls(use.term), Role.CLASS, case)


def check_patch(use: Patch, case: Case) -> Iterator[Problem]:
    owner, _, name = use.term.rpartition(".")
    if name == "__init__" and use.style is Style.REPLACE and case.old is not case.new:
        own, cls = case.new.function(use.replacement), case.new.cls(owner)
        if own and cls and not own.is_upstream:
            yield from _unset(own, cls, case.old.cls(owner), use.role, case)


def _unset(own: Function, cls: Class, was: Class | None, role: Role, case: Case) -> Iterator[Problem]:
    bases = case.new.upstream_classes(cls)
    known = [case.old.method([base], "__init__") for base in case.old.upstream_classes(was)] if was else []
    changed = [each for base in bases if (each := case.new.method([base], "__init__")) and each not in known]
    if not was or not changed or case.on_release or not (run := run_by(case.new, own, cls)):
        return
    classes = case.new.classes(cls)
    for theirs, name in ((each, name) for each in changed if each not in run for name in each.stores):
        by_plugin = case.new.inherited([each for each in classes if not each.is_upstream], name)
        is_set = by_plugin or any(name in each.stores for each in run) or any(each.get(name) for each in classes)
        is_set = is_set or _is_patched(name, cls, case) or is_set_by_patch(name, cls, case)
        if not is_set and (reader := _new_reader(name, cls, was, case)):
            yield Problem(
                Kind.ATTRIBUTE_ADDED,
                terms.step(theirs.term.rpartition(".")[0], name),
                role,
                f"`{short(reader.term)}` now reads `self.{name}`, which `{short(own.term)}` does not set.",
                f"Set it as `{short(theirs.term)}` does.",
                new=theirs.line_with(f"self.{name}"),
                change=Added(terms.place(theirs.term), name),
                # Another method that sets it may well run before the reader does.
                severity=Severity.DRIFT if _is_set_later(name, classes) else Severity.BREAK,
                detail=name,
            )


def _new_reader(name: str, cls: Class, was: Class, case: Case) -> Function | None:
    """A method that the class inherits from upstream, and that did not need the attribute before."""
    before = {method.name for method in _readers(name, was, case.old)}
    if not all(case.new.member(cls, each) for each in before):
        return None  # What looks new may be one of those, renamed.
    after = (method for method in _readers(name, cls, case.new) if not _is_patched(method.name, cls, case))
    return next((method for method in after if method.name not in before), None)


def _readers(name: str, cls: Class, world: World) -> list[Function]:
    reads = re.compile(rf"self\.{name}\b").search
    return [
        method
        for base in world.upstream_classes(cls)
        for method in base.methods
        if reads(method.text) and name not in method.stores
        if world.method(world.classes(cls), method.name) is method
    ]


def _is_set_later(name: str, classes: list[Class]) -> bool:
    return any(method.name != "__init__" for cls in classes for method in cls.setters(name))


def _is_patched(name: str, cls: Class, case: Case) -> bool:
    owners = (case.new.cls(patch.term.rpartition(".")[0]) for patch in case.catalogue.patches.get(name, ()))
    return any(owner is None or owner in case.new.classes(cls) for owner in owners)
