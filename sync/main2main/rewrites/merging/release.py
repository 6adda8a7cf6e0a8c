"""A merged copy has to work on the release too: as it is, or with the old lines kept behind the plugin's guard."""

import ast
import builtins
import re
from collections import defaultdict

from main2main.changes import Place
from main2main.rewrites.merging.hazards import Merged
from main2main.rewrites.shims.guards import Probe, choose_test, either, guarded_lines
from main2main.rewrites.text.source import Source, Splice

_DEFINED = re.compile(r"(?:def |class |\.|^)(\w+)(?=\(.*:$|\($|: | = )", re.MULTILINE)


def suits_release(merged: Merged, place: Place) -> bool:
    """Whether the change stands alone: the rest of its commit neither redefines what it uses nor uses what it gives."""
    fix, job = merged.fix, merged.fix.job
    assert job.release
    if merged.new_parameters or not all(fix.on_release(need.what) for _, need in fix.needs if need.what):
        return False
    clauses = [_clause(fix.source, each.within) for each in merged.hunks if each.within]
    parts = [each for node in (*merged.taken, *merged.lost, *clauses) for each in ast.walk(node)]
    words = {each.attr for each in parts if isinstance(each, ast.Attribute)}
    words |= {each.func.id for each in parts if isinstance(each, ast.Call) and isinstance(each.func, ast.Name)}
    gives = {each.attr for each in parts if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store)}
    gives |= {merged.base.name for each in parts if isinstance(each, ast.Return)}

    own = {
        line.strip() for line in f"{merged.before.code(merged.base)}\n{merged.after.code(merged.theirs)}".split("\n")
    }
    elsewhere = "\n".join({line.strip() for line in re.findall(r"^[-+](.*)", fix.commit.patch, re.M)} - own)
    if gives & _words(elsewhere) or words & set(_DEFINED.findall(elsewhere)):
        return False
    unseen = words - _words(job.analyzer.source(place, job.release) or "") - set(dir(builtins))
    return all(job.upstream.store.grep(job.release.sha, unseen).values())


def guard_hunks(merged: Merged, probe: Probe) -> None:
    fix, source = merged.fix, merged.fix.source
    test = choose_test(fix, source, merged.ours.body[0], probe)
    clauses: dict[ast.AST, list[Splice]] = defaultdict(list)
    for hunk in merged.hunks:
        splice = hunk.splice
        if hunk.within:
            clauses[_clause(source, hunk.within)].append(splice)
        elif hunk.taken or hunk.lost:
            lines = guarded_lines(fix, source, source.between(splice.start, splice.end), splice.text, test)
            fix.splice(source, Splice(splice.start, splice.end, lines))
    fix.splice(source, *(either(fix, source, clause, splices, test) for clause, splices in clauses.items()))


def _clause(source: Source, node: ast.AST) -> ast.AST:
    """The simple statement around a node or, in the head of a compound one, the outermost expression."""
    statement = source.statement(node)
    if not hasattr(statement, "body"):
        return statement
    return [node, *(each for each in source.around(node) if isinstance(each, ast.expr))][-1]


def _words(code: str) -> set[str]:
    return set(re.findall(r"\w+", code))
