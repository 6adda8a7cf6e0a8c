"""A method that a base class leaves to its subclasses, and that the plugin's does not have."""

from collections.abc import Iterator

from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role, Severity
from main2main.index import terms
from main2main.index.definitions import Class, Function
from main2main.index.values import Foreign
from main2main.index.world import World
from main2main.uses.records import Call, Subclass


def check(use: Subclass, case: Case) -> Iterator[Problem]:
    cls = case.new.cls(use.term)
    if cls is None or not case.new.is_traceable(cls) or "abstractmethod" in cls.text:
        return
    if case.is_audit and cls.name not in case.catalogue.called:
        return  # Many classes, such as attention backends, are used without ever being instantiated.
    classes = case.new.classes(cls)
    for base in case.new.upstream_classes(cls):
        if case.old is not case.new and case.old.cls(base.term) is base and case.old.cls(use.term) and not use.guard:
            continue
        for method in base.methods:
            if "abstractmethod" not in method.text and "NotImplementedError" not in method.text:
                continue
            member = case.new.inherited(classes, method.name)
            if member is None or member.owner is not base or _is_left_to_subclasses(case, cls, method.name):
                continue
            if "abstractmethod" in method.decorators and _enforces(case.new, cls):
                yield _unimplemented(method, f"is abstract, so `{cls.name}` cannot be instantiated", Severity.BREAK)
            elif method.only_raises and _is_new_hook(case, use, method) and (callers := _callers(case, method)):
                reached = [caller for caller in callers if _is_reached(case, caller, classes)]
                fault = f"only raises, and `{short((reached or callers)[0].term)}` now calls it"
                yield _unimplemented(method, fault, Severity.BREAK if reached else Severity.DRIFT)


def _unimplemented(method: Function, fault: str, severity: Severity) -> Problem:
    return Problem(
        Kind.ABSTRACT_ADDED,
        method.term,
        Role.CLASS,
        f"`{short(method.term)}` {fault}.",
        "Implement it.",
        new=f"{method.name}{method.signature}",
        severity=severity,
        detail=method.name,
    )


def _enforces(world: World, cls: Class) -> bool:
    return any(
        terms.leaf(base.term) in ("ABC", "Protocol") if isinstance(base, Foreign) else "metaclass=ABCMeta" in base.text
        for base in world.ancestry(cls)
    )


def _is_left_to_subclasses(case: Case, cls: Class, name: str) -> bool:
    if name not in case.catalogue.defined or cls.name in case.catalogue.called:
        return False
    owners = (case.new.cls(method.owner) for method in case.catalogue.methods.get(name, ()))
    return any(owner and cls in case.new.ancestry(owner) for owner in owners)


def _is_new_hook(case: Case, use: Subclass, method: Function) -> bool:
    was = case.old.cls(use.term)
    return was is not None and not case.on_release and case.old.member(was, method.name) is None


def _callers(case: Case, method: Function) -> list[Function]:
    modules = filter(None, map(case.new.upstream.file, case.history.touching(method.name)))
    return [each for module in modules for each in module.functions() if f".{method.name}(" in each.text]


def _is_reached(case: Case, caller: Function, classes: list[Class]) -> bool:
    """The plugin calls the caller, or inherits it."""
    if case.new.method(classes, caller.name) is caller:
        return True
    uses = (use for _, use, _ in case.catalogue.all(Call) if use.term.endswith(caller.name))
    return caller.name in case.catalogue.called and any(case.new.function(use.term) is caller for use in uses)
