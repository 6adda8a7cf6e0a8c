"""A constructor that stands in for upstream's, and so lacks an attribute that upstream has begun to set and read."""

import re
from collections.abc import Iterator

from main2main.checks.attributes import is_set_by_patch
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role, Severity
from main2main.index import terms
from main2main.index.definitions import Class, Function
from main2main.index.world import World
from main2main.uses.records import Def, Patch, Style, Subclass

_CALLS = re.compile(r"super\((\w*)(?:, self)?\)\.__init__\(|(\w+)\.__init__\(\s*self\b")
_ATTRIBUTE = re.compile(r"self\.(\w+)")
_CALLS_SAVED = re.compile(r"(?<![.\w])(?!__)\w*(init|orig)\w*\(\s*self\b")
"""A wrapper's call of the original, under whatever name it was saved."""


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


def check_reads(use: Def, case: Case) -> Iterator[Problem]:
    """A constructor reads what upstream's has stopped setting, and now leaves to a later method."""
    if not use.term.endswith(".__init__") or case.old is case.new:
        return
    own, was, cls = case.new.function(use.term), case.old.cls(use.owner), case.new.cls(use.owner)
    unset = case.history.diff.redefined.intersection(_ATTRIBUTE.findall(own.body)) if own else ()
    if own and was and cls and unset and (old := _run_by(own, was, case.old)) and (new := _run_by(own, cls, case.new)):
        classes = case.new.classes(cls)
        for name in sorted(unset):
            setter = next((each for each in old if name in each.may_store and name in each.stores), None)
            later = [each for base in classes for each in base.storers.get(name, ()) if name in each.stores]
            is_run = any(each in new or f"self.{each.name}(" in run.text for each in later for run in new)
            if setter and later and not is_run and not any(base.get(name) for base in classes):
                yield Problem(
                    Kind.ATTRIBUTE_REMOVED,
                    terms.step(setter.term.rpartition(".")[0], name),
                    Role.DEFINITION,
                    f"`self.{name}` is now set by `{short(later[0].term)}`, after this constructor has read it.",
                    "Read it later, or compute it here.",
                    new=later[0].line_with(f"self.{name}"),
                    detail=name,
                    line=own.text[own.text.index("def ") :].partition(f"self.{name}")[0].count("\n"),
                )


def _unset(own: Function, cls: Class, was: Class | None, role: Role, case: Case) -> Iterator[Problem]:
    bases = case.new.upstream_classes(cls)
    known = [case.old.method([base], "__init__") for base in case.old.upstream_classes(was)] if was else []
    changed = [each for base in bases if (each := case.new.method([base], "__init__")) and each not in known]
    if not was or not changed or case.on_release:
        return
    if _CALLS_SAVED.search(own.body.replace("super(", "")) or (run := _run_by(own, cls, case.new)) is None:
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
                # Another method that sets it may well run before the reader does.
                severity=Severity.DRIFT if _is_set_later(name, classes) else Severity.BREAK,
                detail=name,
            )


def _run_by(own: Function, cls: Class, world: World) -> list[Function] | None:
    """The constructors that run when this one does. None if it calls one that cannot be placed."""
    classes, run = world.classes(cls), [own]
    for constructor in run:
        home = next((each for each in classes if constructor in each.methods), cls)
        for after, named in _CALLS.findall(constructor.body):
            start = world.cls(terms.step(constructor.module, named or after)) if named or after else home
            if start in classes:
                searched = world.classes(start) if named else classes[classes.index(start) + 1 :]
                run += [called for called in [world.method(searched, "__init__")] if called and called not in run]
            elif named != "Module":
                return None
    return run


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
    storers = (method for cls in classes for method in cls.storers.get(name, ()))
    return any(method.name != "__init__" and name in method.stores for method in storers)


def _is_patched(name: str, cls: Class, case: Case) -> bool:
    owners = (case.new.cls(patch.term.rpartition(".")[0]) for patch in case.catalogue.patches.get(name, ()))
    return any(owner is None or owner in case.new.classes(cls) for owner in owners)
