"""A statement that only served something removed goes, if upstream deleted the very same one."""

import ast
import re
from collections.abc import Iterator

from main2main.rewrites.fix import Fix
from main2main.rewrites.job import Job
from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.shims.guards import runs_on_release
from main2main.rewrites.text.names import is_stored
from main2main.rewrites.text.source import Source, Splice
from main2main.rewrites.unsure import Unsure


def delete_statement(fix: Fix, node: ast.Attribute) -> str:
    """`if x.flag:` with no `else`, or an assignment to an attribute. A call may have moved to where it is not run."""
    source, statement = fix.source, fix.source.statement(node)
    is_branch = isinstance(statement, ast.If) and statement.test is node and not statement.orelse
    is_store = isinstance(statement, ast.Assign) and all(isinstance(each, ast.Attribute) for each in statement.targets)
    if not (is_branch or is_store) or runs_on_release(fix, source, node) or not _was_deleted(fix, statement, node.attr):
        raise Unsure("upstream did not delete such a statement")
    inside = set(ast.walk(statement))
    stored = {each.attr for each in inside if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store)}
    for name in sorted(stored - {node.attr}):
        if any(each not in inside for _, each in _mentions(fix.job, name)) or fix.job.step.still_has(name):
            raise Unsure(f"other code has a use for `{name}`")
    if any(each not in inside and _turns_on(home, each) for home, each in _mentions(fix.job, node.attr)):
        raise Unsure(f"the plugin has a `{node.attr}` of its own")
    others = [each for each in source.block(statement) if each is not statement]
    if not others or not source.text.startswith(plain(statement)[:2], source.start(statement)):  # `elif`
        raise Unsure("its block cannot do without the statement")
    start, end = source.lines(statement)
    above = source.comments_above(start)
    # The comment above a branch is about the branch. Above an assignment, it may be about the next ones too.
    comment_goes = is_branch or f"{source.text[above:start].strip()}\n-" in fix.commit.patch
    fix.splice(source, Splice(above if comment_goes else start, end, ""))
    fix.settles += [(source, each) for each in inside if isinstance(each, ast.Attribute)]
    return f"does without `{node.attr}`, as upstream does"


def _mentions(job: Job, name: str) -> Iterator[tuple[Source, ast.AST]]:
    """As an attribute, or in a string for `getattr` and its kin."""
    for source in job.mentioning(name):
        yield from ((source, each) for each in source.all(ast.Attribute) if each.attr == name)
        yield from ((source, each) for each in source.all(ast.Constant) if each.value == name)


def _turns_on(source: Source, mention: ast.AST) -> bool:
    match source.parent(mention):
        case ast.Assign(value=ast.Constant(False | None)):
            return False
        case ast.Call(ast.Name("setattr")):
            return True
    return is_stored(mention)


def _was_deleted(fix: Fix, statement: ast.stmt, name: str) -> bool:
    """Each time that upstream had it, and with no line in its place."""
    commit, code = fix.commit, plain(statement)
    homes = [each for each in commit.were(rf"\.{name}\b") if code in map(plain, each.all(type(statement)))]
    hunks = [hunk for home in homes for hunk in commit.hunks(home.path) if re.search(rf"\n-[^#\n]*\.{name}\b", hunk)]
    replaced = any(re.search(r"\n\+ *[^\s#]", each) for each in hunks)
    return bool(hunks) and not replaced and not commit.adds(name)
