"""A constructor that stands in for upstream's, and so lacks an attribute that upstream has begun to set and read."""

import re
from collections.abc import Iterator

from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role
from main2main.index import terms
from main2main.index.definitions import Class, Function
from main2main.uses.records import Patch, Style, Subclass

_CALLS_ANOTHER = re.compile(r"super\((\w+, self)?\)\.__init__|(?<!Module)\.__init__\(\s*self|_init\w*\(self\b")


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
    if not was or not changed or case.on_release:
        return
    skips = any(f"super({base.name}, self).__init__" in own.body for base in bases)
    if _CALLS_ANOTHER.search(own.body) and not skips and not cls.is_upstream:
        return
    if cls.is_upstream and re.search(r"\w*(init|orig)\w*\(\s*self\b", own.body.replace("super(", "")):
        return  # It wraps the original.
    for theirs, name in ((each, name) for each in changed for name in each.stores):
        classes = case.new.classes(cls)
        by_plugin = (
            case.new.inherited([each for each in classes if not each.is_upstream], name) or name in own.may_store
        )
        is_set = by_plugin or name in case.catalogue.patches or any(each.get(name) for each in classes)
        if not is_set and (reader := _new_reader(name, cls, was, case)):
            yield Problem(
                Kind.ATTRIBUTE_ADDED,
                terms.step(theirs.term.rpartition(".")[0], name),
                role,
                f"`{short(reader.term)}` now reads `self.{name}`, which `{short(own.term)}` does not set.",
                f"Set it as `{short(theirs.term)}` does.",
                new=next((line.strip() for line in theirs.text.split("\n") if f"self.{name}" in line), ""),
                detail=name,
            )


def _new_reader(name: str, cls: Class, was: Class, case: Case) -> Function | None:
    """A method that the class inherits from upstream, and that did not need the attribute before."""
    reads = re.compile(rf"self\.{name}\b").search
    for method in (method for base in case.new.upstream_classes(cls) for method in base.methods):
        is_inherited = case.new.method(case.new.classes(cls), method.name) is method
        if is_inherited and reads(method.text) and name not in method.may_store:
            previous = case.old.method(case.old.classes(was), method.name)
            if method.name not in case.catalogue.patches and not (previous and reads(previous.text)):
                return method
    return None
