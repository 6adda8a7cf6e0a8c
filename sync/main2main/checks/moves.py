"""Restates "it is gone" as "it is there now", where a successor is found."""

from collections.abc import Callable
from dataclasses import replace

from main2main.changes import Moved
from main2main.checks.problem import Problem, dotted, short
from main2main.findings import Kind, Role, Severity
from main2main.index import terms
from main2main.index.terms import Term, step
from main2main.index.world import World


def as_move(problem: Problem, successor: Callable[[Term], Term | None], old: World, new: World) -> Problem:
    gone, found = problem.symbol, successor(problem.symbol)
    rest = dotted(problem.wanted).removeprefix(dotted(gone)).lstrip(".") if "." not in gone else ""
    target = found and (step(found, rest) if rest else found)
    if rest and not (target and new.exists(target)):
        # The module is gone, and this name did not simply go with it.
        owner = old.find(problem.wanted)
        gone = owner.term if owner and owner.owner.term == gone else step(gone, rest.partition(".")[0])
        found = successor(gone.replace(".", "/") if old.module(gone.replace(".", "/")) else gone)
        target = found and ".".join([found, *rest.split(".")[1:]])
        if not found:
            return replace(
                problem, symbol=gone, message=f"`{short(gone)}` was removed with its module.", old=dotted(gone)
            )
    if not found or not target or (problem.kind is Kind.PATCH_TARGET_GONE and _is_other_binding(old, gone, found)):
        return problem
    renamed = "." in gone and terms.leaf(gone) != terms.leaf(found)
    is_own = problem.role in (Role.DEFINITION, Role.SETTING)
    if renamed:
        stays = gone.rpartition(".")[0] == found.rpartition(".")[0]
        message = f"`{short(gone)}` was renamed to `{terms.leaf(found) if stays else dotted(found)}`."
    else:
        message = f"`{short(gone)}` moved to `{terms.place(found).module}`."
    return replace(
        problem,
        kind=_kind(problem.kind, gone, renamed),
        symbol=gone,
        message=message,
        advice=f"Rename it to `{terms.leaf(found)}`." if is_own else f"Use `{dotted(found)}`.",
        old=dotted(gone),
        new=dotted(found),
        # Drift here is a name that the plugin also keeps for itself. Renaming only its assignment would break that.
        change=Moved(terms.place(gone), terms.place(found)) if problem.severity is Severity.BREAK else None,
        found=target,
    )


def _kind(removed: Kind, gone: Term, renamed: bool) -> Kind:
    if removed is Kind.ATTRIBUTE_REMOVED:
        return Kind.ATTRIBUTE_RENAMED
    if removed is not Kind.SYMBOL_REMOVED:
        return removed
    return Kind.MODULE_MOVED if "." not in gone else Kind.SYMBOL_RENAMED if renamed else Kind.SYMBOL_MOVED


def _is_other_binding(old: World, gone: Term, found: Term) -> bool:
    """A patch of one module's imported name is for that module. Patching the origin in its place would not do."""
    member = old.find(gone) if "." in gone else None
    imported = member is not None and any(binding.imported for binding in member.entry.bindings)
    return imported and gone.partition(".")[0] != found.partition(".")[0]


def with_heir(problem: Problem, heir: Term) -> Problem:
    """A member that went to another class cannot be followed by renaming, but the reader should know where it is."""
    advice = f"The same commit gives it to `{dotted(heir)}`: derive from that class, or reach it through one."
    return replace(problem, advice=advice)
