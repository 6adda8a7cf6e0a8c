"""An override that upstream calls with other arguments, or no longer calls."""

import ast
import difflib
import re
from collections.abc import Iterator
from dataclasses import replace

from main2main.checks import substitution
from main2main.checks.gone import removal
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role, Severity
from main2main.index import terms
from main2main.index.definitions import Class, Function
from main2main.index.world import World
from main2main.uses.records import Def

_FORWARDS = re.compile(r"return self\.(\w+)\(\*args, \*\*kwargs\)")


def overridden(world: World, use: Def) -> Function | None:
    """Upstream's method of this name or, if that only passes its arguments on, the one that gets them."""
    cls = world.cls(use.owner) if use.owner else None
    bases = world.upstream_classes(cls) if cls else []
    method = world.method(bases, terms.leaf(use.term))
    if method and (forward := _FORWARDS.search(method.text)):
        return world.method(bases, forward[1]) or method
    return method


def check_signature(use: Def, case: Case) -> Iterator[Problem]:
    after = overridden(case.new, use)
    own = after and case.new.function(use.term)
    if not after or not own or own.is_property or after.is_property or own.takes_as(after) or own.only_raises:
        return
    before = overridden(case.old, use) or after
    if "abstractmethod" in own.decorators or (
        before is after and case.old.runs(use.guard) and not _may_be_called_anew(own, after, case)
    ):
        return
    if own.name == "__init__" and not _is_built_upstream(use, own, before, after, case):
        return
    # With parameters of its own, it is not meant for upstream's callers but for the plugin's.
    if not (
        own.name in case.catalogue.called
        and _needs_more(own, before)
        and _needs_more(own, after)
        and not _mirrors(own, before)
    ):
        old, new = (substitution.Original(each.term, each.signature) for each in (before, after))
        takes = own.signature.with_self() if "staticmethod" in own.decorators else own.signature
        overrider = case.new.cls(use.owner)
        yield from substitution.problems(Kind.OVERRIDE_SIGNATURE, takes, old, new, case, overrider=overrider)


def _may_be_called_anew(own: Function, base: Function, case: Case) -> bool:
    """The base is unchanged, so only a new call that gives one of its other parameters can matter."""
    return case.old is case.new or any(
        base.name in case.history.diff.hunks[path] or f"{word}=" in case.history.diff.hunks[path]
        for word in base.parameter_words - own.parameter_words
        for path in case.history.touching(word)
    )


def _mirrors(own: Function, base: Function) -> bool:
    return len(own.signature.names) == len(base.signature.names)


def _needs_more(own: Function, base: Function) -> bool:
    return any(each.required and not base.signature.get(each.name) for each in own.signature.parameters)


def _is_built_upstream(use: Def, own: Function, before: Function, after: Function, case: Case) -> bool:
    """A subclass may take what it likes, unless upstream constructs it in place of its base."""
    mirrors = own.signature.names in (before.signature.names, after.signature.names) or not _needs_more(own, before)
    return mirrors and not case.is_audit and terms.leaf(use.owner) not in case.catalogue.called


def check_orphan(use: Def, case: Case) -> Iterator[Problem]:
    name = terms.leaf(use.term)
    cls = case.new.cls(use.owner) if use.owner and not name.startswith("__") and not case.on_release else None
    if cls is None or not case.new.is_traceable(cls) or not (bases := case.new.upstream_classes(cls)):
        return
    if case.new.inherited(bases, name):
        yield from _hidden(name, cls, bases, case)
    elif case.is_audit:
        yield from _overrides_nothing(use, cls, bases, case)
    elif (
        (was := case.old.cls(use.owner))
        and (before := case.old.method(case.old.upstream_classes(was), name))
        and not _is_still_called(before, was, case)
    ):
        yield replace(
            removal(Kind.OVERRIDE_ORPHANED, before.term, Role.DEFINITION, case),
            message=f"`{short(before.term)}` was removed, so upstream no longer calls this override.",
            advice="Move its logic to where upstream now does that work, or delete it.",
            severity=Severity.DRIFT if _is_plugins_alone(name, case) else Severity.BREAK,
        )


def _is_plugins_alone(name: str, case: Case) -> bool:
    """The plugin calls it, and no call of upstream's went with it."""
    removed = (line for path in case.history.touching(name) for line in case.history.diff.removed(path))
    return name in case.catalogue.called and not any(f".{name}" in line for line in removed)


def _is_still_called(method: Function, was: Class, case: Case) -> bool:
    """It left the base class, and upstream calls it on whatever has it: not just on a former base that kept it."""
    if any(case.new.exists(terms.step(base.term, method.name)) for base in case.old.upstream_classes(was)):
        return False
    callers = filter(None, map(case.new.upstream.file, case.history.touching(method.name)))
    return any(re.search(rf"(?<!self)(?<!super\(\))\.{method.name}\(", module.text) for module in callers)


def _hidden(name: str, cls: Class, bases: list[Class], case: Case) -> Iterator[Problem]:
    """An attribute of the instance comes before any method of its class."""
    if case.is_audit or name not in case.history.diff.redefined or any(cls.storers.get(name, ())):
        return
    for base in bases:
        constructor = case.new.method([base], "__init__")
        if constructor and name in constructor.may_store and name in constructor.stores:
            yield Problem(
                Kind.OVERRIDE_ORPHANED,
                terms.step(base.term, name),
                Role.DEFINITION,
                f"`{short(constructor.term)}` now assigns `self.{name}`, which hides this override.",
                "Override what it is given, or assign your own after the constructor has run.",
                new=constructor.line_with(f"self.{name}"),
            )


def _overrides_nothing(use: Def, cls: Class, bases: list[Class], case: Case) -> Iterator[Problem]:
    """Any unused method overrides nothing. This one says that it does, is empty, or nearly has a base's name."""
    own, classes = case.new.function(use.term), case.new.classes(cls)
    if own is None or any(each.get(own.name) for each in classes[1:]):
        return
    is_marked = "override" in own.decorators and len(classes) == len(case.new.ancestry(cls))
    if not is_marked and (
        own.decorators or own.name in case.catalogue.read or own.name in case.catalogue.words or case.is_known(own.name)
    ):
        return
    free = [method.name for base in bases for method in base.methods if not cls.get(method.name)]
    nearest = difflib.get_close_matches(own.name, free, 1, 0.8)
    if is_marked or nearest or all(isinstance(statement, ast.Pass) for statement in own.code):
        yield Problem(
            Kind.OVERRIDE_ORPHANED,
            terms.step(bases[0].term, own.name),
            Role.DEFINITION,
            f"`{short(own.term)}` overrides nothing" + ("." if is_marked else ", and nothing calls it."),
            f"Rename it to `{nearest[0]}` if that is meant, or delete it." if nearest else "Delete it.",
            severity=Severity.BREAK if is_marked else Severity.DRIFT,
        )
