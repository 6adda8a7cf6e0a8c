"""Shims: the old code for the release and the new code for main, with a test that tells the two apart."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from main2main.rewrites.fix import Fix
from main2main.rewrites.job import Job
from main2main.rewrites.shims.own_guard import own_guard
from main2main.rewrites.text.imports import Need, import_lines
from main2main.rewrites.text.layout import expression, fitted, reindent
from main2main.rewrites.text.names import Comprehension
from main2main.rewrites.text.source import Function, Source, Splice
from main2main.rewrites.unsure import Unsure
from main2main.upstream import Revision

_REPEATABLE = ast.Expr | ast.Assign | ast.AugAssign | ast.Return | ast.Assert | ast.Raise | ast.Delete | Function


@dataclass(frozen=True, slots=True)
class Test:
    code: str
    on_release: bool
    """Its truth there. On main it is the opposite."""

    def branches(self, old: str, new: str, indent: str, step: str) -> str:
        """An `if` statement from two blocks of whole lines, of which one may be empty."""
        first, second = (old, new) if self.on_release else (new, old)
        test = self.code
        if not first:
            simple = isinstance(expression(test), ast.Name | ast.Call)
            test, first, second = f"not {test}" if simple else f"not ({test})", second, ""
        clauses = [(f"if {test}:", first), ("else:", second)]
        return "".join(reindent(f"{indent}{head}\n{body}", indent, indent + step) for head, body in clauses if body)

    def choice(self, old: str, new: str, gap: str = " ") -> str:
        loose = ast.IfExp | ast.Lambda | ast.NamedExpr
        old, new = (f"({code})" if isinstance(expression(code), loose) else code for code in (old, new))
        first, second = (old, new) if self.on_release else (new, old)
        return f"{first}{gap}if {self.code}{gap}else {second}"


type Probe = Callable[[], Test]
"""Makes a test of upstream's features. It is only called if the plugin has no guard of its own."""


def no_probe() -> Test:
    raise Unsure("the release needs the old code, and no feature tells the two apart: configure a `guard`")


def runs_on_release(fix: Fix, source: Source, node: ast.AST) -> bool:
    """False without a release, and for code that a guard already keeps from it."""
    return fix.job.release is not None and _runs_on(fix.job, source, node, fix.job.release)


def runs_on_main(fix: Fix, source: Source, node: ast.AST) -> bool:
    return _runs_on(fix.job, source, node, fix.job.after)


def _runs_on(job: Job, source: Source, node: ast.AST, revision: Revision) -> bool:
    conditions = _conditions(source, node)
    return all(
        job.analyzer.holds(job.plugin, source.path, test, revision) in (None, truth) for test, truth in conditions
    )


def _conditions(source: Source, node: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    """The tests on the way to a node, and how each must come out."""
    for outer in source.around(node):
        if isinstance(outer, ast.If | ast.IfExp) and node is not outer.test:
            yield outer.test, node in outer.body if isinstance(outer, ast.If) else node is outer.body
        elif isinstance(outer, ast.BoolOp) and isinstance(node, ast.expr):
            yield from ((each, isinstance(outer.op, ast.And)) for each in outer.values[: outer.values.index(node)])
        if isinstance(node, ast.stmt):
            block = source.block(node)
            for earlier in block[: block.index(node)]:
                if isinstance(earlier, ast.If) and isinstance(earlier.body[-1], ast.Return | ast.Raise | ast.Continue):
                    yield earlier.test, False
        node = outer


def choose_test(fix: Fix, source: Source, at: ast.AST, probe: Probe) -> Test:
    function = source.function(at)
    if function and any(re.search(r"\bjit\b", source.code(each)) for each in function.decorator_list):
        raise Unsure("the release needs the old code, and a compiled kernel cannot hold a guard")
    fix.is_shim = True
    return Test(code, on_release=True) if (code := own_guard(fix, source, at)) else probe()


def rewrite_or_shim(fix: Fix, source: Source, node: ast.AST, splices: Sequence[Splice], probe: Probe | None) -> None:
    """Apply the splices to a node. With a probe, the release keeps the node as it is."""
    if probe and runs_on_release(fix, source, node):
        splices = [either(fix, source, node, splices, choose_test(fix, source, node, probe))]
    fix.splice(source, *splices)
    for need in _main_only(fix, source):
        # The site is for main alone, but the top of the file is not.
        if runs_on_release(fix, source, need.near):
            if runs_on_release(fix, source, statement := source.statement(node)):
                raise Unsure("the new code needs an import that the release lacks")
            fix.needs[fix.needs.index((source, need))] = source, replace(need, near=statement)


def either(fix: Fix, source: Source, node: ast.AST, splices: Sequence[Splice], test: Test) -> Splice:
    """The node with and without the splices: as a conditional expression if it is short, else the statement twice."""
    if getattr(source.parent(node), "func", None) is node:
        node = source.parent(node)
    statement = source.statement(node)
    repeatable = isinstance(statement, _REPEATABLE) and source.owns_lines(statement)
    if isinstance(statement, Function):
        repeatable = node is statement
    if isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
        old, new = source.code(node), source.code(node, splices)
        choice = source.replacing(node, fitted(source, node, test.choice(old, new)))
        spread = test.choice(old, new, gap="\n" + source.indent(source.start(node)))
        line = source.between(source.line_start(choice.start), source.next_line(choice.end), [choice])
        short = len(line) <= fix.job.width and not isinstance(node, ast.Call) and not _main_only(fix, source)
        # A test has quotes, which before Python 3.12 may end the f-string that it is put into.
        if (short and not source.in_string(node)) or not repeatable or _is_conditional(source, node):
            fits = len(line) <= fix.job.width + 1
            return choice if fits else source.replacing(node, fitted(source, node, spread))
    if not repeatable:
        raise Unsure("the release needs the old code, and no guard fits around it")
    start, end = source.lines(statement)
    return Splice(
        start, end, guarded_lines(fix, source, source.between(start, end), source.between(start, end, splices), test)
    )


def _is_conditional(source: Source, node: ast.AST) -> bool:
    """A test of such a node cannot be made ahead of its statement: what it names may not be there yet, or at all."""
    return any(isinstance(each, ast.BoolOp | ast.IfExp | ast.Lambda | Comprehension) for each in source.around(node))


def guarded_lines(fix: Fix, source: Source, old: str, new: str, test: Test) -> str:
    """Imports that would fail on the release move into main's branch."""
    gap = "\n" * (old or new).startswith("\n")
    old, new = old.lstrip("\n"), new.lstrip("\n")
    first = old or new
    indent = first[: len(first) - len(first.lstrip(" \t"))]
    for need in _main_only(fix, source):
        if need.what and re.search(rf"\b{need.what.spelling}\b", new):
            fix.needs.remove((source, need))
            new = import_lines([need.what], indent, source.indent_step, fix.job.width) + new
    old, new = (lines and lines.removesuffix("\n") + "\n" for lines in (old, new))
    return gap + test.branches(old, new, indent, source.indent_step)


def _main_only(fix: Fix, source: Source) -> list[Need]:
    return [need for its, need in fix.needs if its is source and need.what and not fix.on_release(need.what)]
