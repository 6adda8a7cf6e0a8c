"""`edit`: change one expression or statement in a function's source, and compile that function again."""

import __future__

import ast
import inspect
import linecache
import textwrap
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

from graft.errors import Refusal


@dataclass(frozen=True)
class Edit:
    old: str
    new: str

    def apply(self, source: str) -> str:
        """Matches syntax, not text: layout and comments do not count, and `n > 1` is not found in `n > 10`."""
        function, old = _definition(ast.parse(source)), _fragment(self.old)
        if not old:
            raise Refusal("`old` is empty")
        matches = list(_occurrences(old, function))
        if len(matches) != 1:
            found = f"occurs {len(matches)} times" if matches else "does not occur"
            hint = "take in more of the code around it" if matches else _nearest(old, function)
            raise Refusal(f"`{self.old}` {found} in the body of {function.name}, and must occur once; {hint}")
        first, last = matches[0][0], matches[0][-1]
        lines = source.encode().splitlines(keepends=True)  # `ast` counts columns in bytes
        before: str = (b"".join(lines[: first.lineno - 1]) + lines[first.lineno - 1][: first.col_offset]).decode()
        after: str = b"".join(lines[last.end_lineno - 1 :])[last.end_col_offset :].decode()
        new = textwrap.dedent(self.new).strip()
        statements = _fragment(new)
        if isinstance(first, ast.stmt):
            return before + _in_line_with(before.rpartition("\n")[2], new if statements else "pass") + after
        if _expression(statements) is None:
            raise Refusal(f"`{self.old}` is part of a statement, so `new` must be an expression")
        return _bracketed_if_needed(before, new, after)


def edited(function: FunctionType, edits: Iterable[Edit]) -> CodeType:
    """The function's code with the edits made. Its source is kept in `linecache`, at the original's line numbers."""
    code, start = function.__code__, function.__code__.co_firstlineno
    source = _source(function)
    if not source or code.co_name == "<lambda>":
        raise Refusal(f"{code.co_qualname} has no `def` in a source file to edit")
    if source[0].isspace():  # dedenting would change multi-line strings
        scopes = pairwise(code.co_qualname.split("."))
        classes = [name for name, inner in scopes if "<locals>" not in (name, inner)]
        # Private names are mangled by the class's name, less its underscores. With them it hides no other name.
        source, start = (f"class ___{classes[-1]}:\n" if classes else "if True:\n") + source, start - 1
    for edit in edits:
        source = edit.apply(source)
    filename = f"<{code.co_filename}:{code.co_firstlineno}, edit {zlib.crc32(source.encode()):08x}>"
    shown = ["\n"] * (start - 1) + [f"{line}\n" for line in source.removesuffix("\n").split("\n")]
    linecache.cache[filename] = (len(source), None, shown, filename)
    result = _compile("\n" * (start - 1) + source, code, filename)
    if result is None or inspect.getargs(result) != inspect.getargs(code):
        raise Refusal(f"{code.co_filename}:{code.co_firstlineno} is not the source of the function that runs")
    return result.replace(co_qualname=code.co_qualname)


def _source(function: FunctionType) -> str:
    """`inspect.getsource` would look into every module, waking the lazy ones, and take longer than the whole edit."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename, function.__globals__)[code.co_firstlineno - 1 :]
    if not lines:
        return ""
    # It reaches as far as its last instruction, and on through whatever is indented under it.
    end = max(end or 0 for _, end, _, _ in code.co_positions()) - code.co_firstlineno + 1
    margin = len(lines[0]) - len(lines[0].lstrip())
    while end < len(lines) and lines[end][: margin + 1].strip()[:1] in ("", "#", ")"):
        end += 1
    return "".join(lines[:end]).rstrip() + "\n"


def _fragment(text: str) -> list[ast.stmt]:
    try:
        return ast.parse(textwrap.dedent(text).strip()).body
    except SyntaxError as error:
        raise Refusal(f"`{text}` is neither an expression nor whole statements: {error.msg}") from None


def _expression(statements: list[ast.stmt]) -> ast.expr | None:
    return statements[0].value if len(statements) == 1 and isinstance(statements[0], ast.Expr) else None


def _definition(module: ast.Module) -> ast.FunctionDef | ast.AsyncFunctionDef:
    node = module.body[0]
    node = node.body[0] if isinstance(node, ast.If | ast.ClassDef) else node
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        raise Refusal("only a function made by `def` can be edited")
    return node


def _same(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    if isinstance(a, ast.AST):
        return all(_same(getattr(a, field), getattr(b, field)) for field in a._fields if field != "ctx")
    return len(a) == len(b) and all(map(_same, a, b, strict=True)) if isinstance(a, list) else bool(a == b)


def _occurrences(old: list[ast.stmt], function: ast.FunctionDef | ast.AsyncFunctionDef) -> Iterator[list[Any]]:
    """Each run of statements equal to `old`; if that is an expression, also each place where it is part of one."""
    expression, size = _expression(old), len(old)
    kind = type(expression or old[0])
    pending: list[Any] = [function.body]
    for item in pending:
        if type(item) is list:
            starts = (i for i, node in enumerate(item) if type(node) is type(old[0]))
            runs = [run for i in starts if _same(run := item[i : i + size], old)]
            yield from runs
            pending += (node for node in item if [node] not in runs) if runs else item
        elif type(item) is kind and _same(item, expression):
            yield [item]
        elif isinstance(item, ast.AST) and (expression or not isinstance(item, ast.expr)):
            pending += [child for child in vars(item).values() if type(child) not in (int, str)]


def _nearest(old: list[ast.stmt], function: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
    from difflib import get_close_matches

    kind = ast.expr if _expression(old) else ast.stmt
    choices = {ast.unparse(node) for part in function.body for node in ast.walk(part) if isinstance(node, kind)}
    nearest = get_close_matches("\n".join(map(ast.unparse, old)), choices, n=1)
    return f"the nearest is `{nearest[0]}`" if nearest else "nothing there is like it"


def _in_line_with(lead: str, statements: str) -> str:
    """`statements`, laid out to follow `lead` on its line."""
    if "\n" not in statements:
        return statements
    if not lead.isspace():
        raise Refusal("`old` shares its line with other code, so `new` must fit on one line")
    in_strings = {
        line
        for node in ast.walk(ast.parse(statements))
        if isinstance(node, ast.Constant | ast.JoinedStr | ast.TemplateStr)
        for line in range(node.lineno, node.end_lineno or 0)
    }
    return "\n".join(line if i in in_strings else lead + line for i, line in enumerate(statements.split("\n"))).lstrip()


def _bracketed_if_needed(before: str, expression: str, after: str) -> str:
    bare = before + expression + after
    bracketed = f"{before}({ast.unparse(ast.parse(expression))}){after}"
    try:
        return bare if _same(ast.parse(bare), ast.parse(bracketed)) else bracketed
    except SyntaxError:
        return bracketed


def _compile(source: str, like: CodeType, filename: str) -> CodeType | None:
    module = _enclosed(ast.parse(source), like.co_freevars) if like.co_freevars or "super" in source else source
    flags = like.co_flags & __future__.annotations.compiler_flag
    codes: list[CodeType] = [compile(module, filename, "exec", flags, dont_inherit=True)]
    for code in codes:
        if code.co_name == like.co_name and code.co_flags & inspect.CO_OPTIMIZED:
            return code
        codes += (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return None


def _enclosed(module: ast.Module, free: tuple[str, ...]) -> ast.Module:
    """The new code goes into the old function, so it must close over the same names: all of them, and no others."""
    function = _definition(module)
    if "__class__" not in free and any(_occurrences(_fragment("super()"), function)):
        raise Refusal("the original does not call super(), so an edit must spell it super(Class, self)")
    declarations: list[ast.stmt] = [ast.Nonlocal(list(free))] if free else []
    declarations += [] if "__class__" in free else [ast.Global(["__class__"])]
    position = 0 if ast.get_docstring(function, clean=False) is None else 1
    function.body[position:position] = [ast.copy_location(node, function) for node in declarations]
    function.type_params = []  # those that the body uses are among the free names
    own_name = "pass" if function.name in free else f"global {function.name}"
    scope: Any = ast.parse(f"def _graft_scope({', '.join(free)}): {own_name}").body[0]
    scope.body += module.body
    return ast.Module([scope], [])
