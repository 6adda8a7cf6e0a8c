"""A patch whose target is gone or is called with other arguments, and one that is no longer needed."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from main2main.checks.gone import removal
from main2main.checks.imports import first_missing
from main2main.checks.problem import Case, Problem, short
from main2main.checks.substitution import Substitution
from main2main.findings import Kind, Role, Severity
from main2main.index import outline, terms
from main2main.index.constructors import Callee, callable_of
from main2main.index.definitions import Function
from main2main.index.world import World
from main2main.signature import Signature
from main2main.uses.records import Location, Patch, Style


def check_target(use: Patch, case: Case) -> Iterator[Problem]:
    owner, _, name = use.term.rpartition(".")
    if use.role is Role.ATTRIBUTE and not case.new.resolve(owner):
        return  # Reported where the owner is imported.
    if case.on_release and not use.must_exist:
        return
    strict = use.must_exist or (case.is_audit and _is_dead_assignment(use, case))
    gone = first_missing(case, use.term, use.guard)
    if gone is None and strict and not case.new.exists(use.term) and _has_known_names(case.new, use):
        gone = use.term
    if gone:
        effect = "fails" if use.must_exist else "has no effect"
        yield replace(
            removal(Kind.PATCH_TARGET_GONE, gone, use.role, case),
            message=f"`{short(gone)}` is gone from `{terms.place(gone).module}`, so the patch of `{name}` {effect}.",
            advice="Patch what upstream now uses in its place, or delete the patch.",
            wanted=use.term,
        )


def _has_known_names(world: World, use: Patch) -> bool:
    owner = use.term.rpartition(".")[0]
    cls = world.cls(owner)
    if cls:
        return cls.is_upstream and world.classes(cls) == world.ancestry(cls)
    is_upstream_module = any(getattr(value, "star_imports", None) == [] for value in world.resolve(owner))
    return is_upstream_module and terms.is_upstream(owner) and not terms.leaf(use.term).startswith("__")


def _is_dead_assignment(use: Patch, case: Case) -> bool:
    """An assignment may be meant to add a name. It is not, if nothing ever reads that name."""
    name, catalogue = terms.leaf(use.term), case.catalogue
    return not (name in catalogue.read or name in catalogue.words or case.is_known(name))


def check_signature(use: Patch, case: Case) -> Iterator[Problem]:
    if not use.replacement or not (after := callable_of(case.new, use.term)) or not after.is_upstream:
        return
    own = callable_of(case.new, use.replacement)
    if own is None or not isinstance(function := own.parts[0], Function) or function.is_upstream:
        return
    before = callable_of(case.old, use.term) or after
    if not (own.is_plain or function.decorators == after.parts[0].decorators or use.must_exist):
        return
    takes = _as_defined(own)
    if use.style is Style.WRAP:
        takes = takes.bound()
    callers = (use.term.partition(".")[0], use.term.rpartition(".")[0].replace(".", "/"))
    substitution = Substitution(case, takes, _as_defined(before), _as_defined(after), before.term, after.term, callers)
    kind = Kind.OVERRIDE_SIGNATURE if case.new.cls(use.replacement) else Kind.PATCH_SIGNATURE
    for problem in substitution.problems(kind):
        yield replace(problem, elsewhere=definition_of(function, case))


def _as_defined(callee: Callee) -> Signature:
    return callee._replace(bound=False).signature


def definition_of(function: Function, case: Case) -> tuple[str, Location] | None:
    found = case.catalogue.definitions.get(function.term, [])
    return next(((file, location) for file, use, location in found if case.new.runs(use.guard)), None)


def check_edit(use: Patch, case: Case) -> Iterator[Problem]:
    if use.edited and (target := case.new.function(use.term)):
        wanted = [
            ast.dump(getattr(each, "value", each) if isinstance(each, ast.Expr) else each)
            for each in outline.parse(use.edited)
        ]
        count = sum(ast.dump(node) == wanted[0] for node in ast.walk(target.node)) if wanted else 1
        if count == 0 or (count > 1 and len(wanted) == 1):
            message = f"`{short(target.term)}` holds the edited code {count} times, where the edit needs it once."
            advice = "Change `old` and `new` to suit the function as it is now, or delete the edit."
            yield Problem(Kind.PATCH_TARGET_GONE, target.term, use.role, message, advice, old=use.edited)


def check_needed(use: Patch, case: Case) -> Iterator[Problem]:
    """Upstream's function has become the plugin's replacement."""
    own, theirs = case.new.function(use.replacement), case.new.function(use.term)
    if own and theirs and theirs.is_upstream and not own.is_upstream and not case.on_release:
        if (case.is_audit or theirs is not case.old.function(use.term) or case.old is case.new) and _same(own, theirs):
            yield _removable(use, f"`{short(theirs.term)}` does just what its replacement does.")


def outlived(use: Patch, oldest: World) -> Iterator[Problem]:
    """A `graft` patch whose `versions` all lie before the oldest supported revision."""
    if use.versions and not oldest.runs(use.guard):
        now = Version(Version(oldest.version(oldest.revision)).base_version)
        caps = [each for each in SpecifierSet(use.versions) if each.operator in ("<", "<=", "==", "~=")]
        if any(now not in cap and Version(cap.version.removesuffix(".*")) <= now for cap in caps):
            yield _removable(use, f"The patch is for `{use.versions}`, and the oldest supported version is {now}.")


def _same(own: Function, theirs: Function) -> bool:
    return own.signature.names == theirs.signature.names and [*map(ast.dump, own.code)] == [*map(ast.dump, theirs.code)]


def _removable(use: Patch, message: str) -> Problem:
    return Problem(Kind.REMOVABLE, use.term, use.role, message, "Delete the patch.", severity=Severity.NOTE)
