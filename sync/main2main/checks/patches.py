"""A patch whose target is gone or is called with other arguments, and one that is no longer needed."""

import ast
import textwrap
from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from main2main.checks import substitution
from main2main.checks.gone import removal
from main2main.checks.imports import first_missing
from main2main.checks.problem import Case, Problem, dotted, short
from main2main.findings import Kind, Role, Severity
from main2main.index import outline, terms
from main2main.index.constructors import Callee, callable_of
from main2main.index.definitions import Class, Function, Module
from main2main.index.terms import Term
from main2main.index.world import World
from main2main.signature import Signature
from main2main.uses.records import Location, Patch, Style


def check_target(use: Patch, case: Case) -> Iterator[Problem]:
    owner, _, name = use.term.rpartition(".")
    if use.role is Role.ATTRIBUTE and not case.new.resolve(owner):
        return  # Reported where the owner is imported.
    if case.on_release and not use.must_exist:
        return
    gone = first_missing(case, use.term, use.guard)
    if gone is None and not case.new.exists(use.term) and (home := _closed_owner(case.new, owner)):
        is_wrong = use.must_exist or (case.is_audit and _is_dead_assignment(use, home, case))
        gone = terms.step(home.term, name) if is_wrong and not name.startswith("__") else None
    if gone:
        effect = "fails" if use.must_exist else "has no effect"
        yield replace(
            removal(Kind.PATCH_TARGET_GONE, gone, use.role, case),
            message=f"`{dotted(gone)}` is gone, so the patch {effect}.",
            advice="Patch what upstream now uses in its place, or delete the patch.",
            wanted=use.term,
        )


def _closed_owner(world: World, owner: Term) -> Module | Class | None:
    """The upstream module or class, if all of its names are in sight."""
    match world.resolve(owner):
        case [Module(is_upstream=True, star_imports=[]) as module]:
            return module
        case [Class(is_upstream=True) as cls] if world.classes(cls) == world.ancestry(cls):
            return cls
    return None


def _is_dead_assignment(use: Patch, home: Module | Class, case: Case) -> bool:
    """An assignment may be meant to add a name, or to publish a helper that the plugin itself uses."""
    name, catalogue = terms.leaf(use.term), case.catalogue
    is_helper = terms.leaf(use.replacement) in catalogue.called and not case.is_known(name)
    is_read = name in catalogue.read or name in catalogue.words or name in catalogue.imported_from_upstream
    return not (is_helper or is_read or (name in home.text if isinstance(home, Module) else case.is_known(name)))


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
    if case.new.cls(use.term) and not case.new.cls(use.replacement):  # A factory, in the place of a class.
        takes = takes.with_self()
    callers = (use.term.partition(".")[0], use.term.rpartition(".")[0].replace(".", "/"))
    old, new = (substitution.Original(each.term, _as_defined(each)) for each in (before, after))
    kind = Kind.OVERRIDE_SIGNATURE if case.new.cls(use.replacement) else Kind.PATCH_SIGNATURE
    for problem in substitution.problems(kind, takes, old, new, case, callers):
        yield replace(problem, elsewhere=definition_of(function, case))


def _as_defined(callee: Callee) -> Signature:
    return callee._replace(bound=False).signature


def definition_of(function: Function, case: Case) -> tuple[str, Location] | None:
    found = case.catalogue.definitions.get(function.term, [])
    return next(((file, location) for file, use, location in found if case.new.runs(use.guard)), None)


def check_edit(use: Patch, case: Case) -> Iterator[Problem]:
    target = case.new.function(use.term) if use.edited else None
    if target and (count := _occurrences(outline.parse(textwrap.dedent(use.edited).strip()), target)) != 1:
        message = f"`{short(target.term)}` holds the edited code {count} times, where the edit needs it once."
        advice = "Change `old` and `new` to suit the function as it is now, or delete the edit."
        yield Problem(Kind.PATCH_TARGET_GONE, target.term, use.role, message, advice, old=use.edited)


def _occurrences(code: list[ast.stmt], function: Function) -> int:
    wanted = [ast.unparse(each) for each in code]
    if len(wanted) == 1 and isinstance(code[0], ast.Expr):
        return sum(isinstance(node, ast.expr) and [ast.unparse(node)] == wanted for node in ast.walk(function.node))
    blocks = [
        block for node in ast.walk(function.node) for _, block in ast.iter_fields(node) if isinstance(block, list)
    ]
    written = [[ast.unparse(each) for each in block if isinstance(each, ast.stmt)] for block in blocks]
    runs = (block[at : at + len(wanted)] for block in written for at in range(len(block)))
    return sum(run == wanted for run in runs) if wanted else 1


def check_needed(use: Patch, case: Case) -> Iterator[Problem]:
    """Upstream's function has become the plugin's replacement."""
    theirs = case.new.function(use.term) if use.replacement and not case.on_release else None
    if theirs and theirs.is_upstream and (case.old is case.new or theirs is not case.old.function(use.term)):
        own = case.new.function(use.replacement)
        if own and not own.is_upstream and _same(own, theirs, case.new):
            yield _removable(use, f"`{short(theirs.term)}` does just what its replacement does.")


def outlived(use: Patch, oldest: World) -> Iterator[Problem]:
    """A `graft` patch whose `versions` all lie before the oldest supported revision."""
    if use.versions and not oldest.runs(use.guard):
        now = Version(Version(oldest.version(oldest.revision)).base_version)
        caps = [each for each in SpecifierSet(use.versions) if each.operator in ("<", "<=", "==", "~=")]
        if any(now not in cap and Version(cap.version.removesuffix(".*")) <= now for cap in caps):
            yield _removable(use, f"The patch is for `{use.versions}`, and the oldest supported version is {now}.")


def _same(own: Function, theirs: Function, world: World) -> bool:
    """The same code, in which the same names mean the same things."""
    if own.signature.names != theirs.signature.names or [*map(ast.dump, own.code)] != [*map(ast.dump, theirs.code)]:
        return False
    names = {node.id for statement in own.code for node in ast.walk(statement) if isinstance(node, ast.Name)}
    meanings = ([world.resolve(terms.step(each.module, name)) for each in (own, theirs)] for name in names)
    return all(mine == other or not (mine and other) for mine, other in meanings)


def _removable(use: Patch, message: str) -> Problem:
    return Problem(Kind.REMOVABLE, use.term, use.role, message, "Delete the patch.", severity=Severity.NOTE)
