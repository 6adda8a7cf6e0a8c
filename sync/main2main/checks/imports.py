"""An import, or a dotted path in a string, that finds nothing."""

from collections.abc import Iterator
from dataclasses import replace

from main2main.checks.gone import missing, removal
from main2main.checks.problem import Case, Problem
from main2main.findings import Kind, Role, Severity
from main2main.index import terms
from main2main.index.conditions import Guard, TypeChecking
from main2main.index.terms import Term
from main2main.uses.records import Reference


def check(use: Reference, case: Case) -> Iterator[Problem]:
    if (use.certain or case.old.exists(use.term)) and (gone := first_missing(case, use.term, use.guard)):
        problem = removal(Kind.SYMBOL_REMOVED, gone, use.role, case)
        if case.is_audit and TypeChecking() in use.guard:  # The plugin has evidently lived with it.
            problem = replace(problem, severity=Severity.DRIFT)
        # The module may be gone while the name that is taken from it lives on.
        yield replace(problem, wanted=use.term) if use.role is Role.IMPORT or gone != use.term else problem


def first_missing(case: Case, term: Term, guard: Guard) -> Term | None:
    """The first part of a static path that is not there."""
    parent, dot, _ = term.rpartition(".")
    if not dot:
        return term if terms.is_upstream(term) and not case.new.resolve(term) and not _is_built(case, term) else None
    gone = missing(case, term, guard) if case.new.resolve(parent) else first_missing(case, parent, guard)
    if gone and "." in gone and case.old.module(as_module := gone.replace(".", "/")):
        return as_module
    return None if gone is None or _is_built(case, gone) else gone


def _is_built(case: Case, term: Term) -> bool:
    """Compiled extensions, `_version.py` and vendored packages are made by the build: git does not have them."""
    if case.old.exists(term):
        return False
    name = terms.place(term).leaf
    return name in ("_C", "_version") or name.endswith("_C") or "third_party" in term or "vllm_flash_attn" in term
