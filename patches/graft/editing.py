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
        function, old = _definition(source), _fragment(self.old)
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
        source, start = "if True:\n" + source, start - 1
    for edit in edits:
        source = edit.apply(source)
    definition = _definition("\n" * (start - 1) + source)
    if (
        "__class__" not in code.co_freevars
        and "super" in source
        and any(_occurrences(_fragment("super()"), definition))
    ):
        raise Refusal("the original does not call super(), so an edit must spell it super(Class, self)")
    filename = f"<{code.co_filename}:{code.co_firstlineno}, edit {zlib.crc32(source.encode()):08x}>"
    shown = ["\n"] * (start - 1) + [f"{line}\n" for line in source.removesuffix("\n").split("\n")]
    linecache.cache[filename] = (len(source), None, shown, filename)
    result = _compile(definition, code, filename)
    if result.co_name != code.co_name or inspect.getargs(result) != inspect.getargs(code):
        raise Refusal(f"{code.co_filename}:{code.co_firstlineno} is not the source of the function that runs")
    return result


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


def _definition(source: str) -> ast.FunctionDef | ast.AsyncFunctionDef:
    node = ast.parse(source).body[0]
    node = node.body[0] if isinstance(node, ast.If) else node
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        raise Refusal("only a function made by `def` can be edited")
    return node


def _same(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    if isinstance(a, ast.AST):
        return all(_same(getattr(a, field), getattr(b, field)) for field in a._fields if field != "ctx")
    return len(a) == len(b) and all(map(_same, a, b)) if isinstance(a, list) else bool(a == b)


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
        elif isinstance(item, ast.AST):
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
        if isinstance(node, ast.Constant | ast.JoinedStr)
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


def _compile(function: ast.FunctionDef | ast.AsyncFunctionDef, like: CodeType, filename: str) -> CodeType:
    """Compile in scopes like the original's, so that closures, `super()` and private names mean what they did."""
    free = like.co_freevars
    # The new code goes into the old function, so it must close over the same names, even ones it no longer uses.
    declarations: list[ast.stmt] = [ast.Nonlocal(list(free))] if free else []
    declarations += [] if "__class__" in free else [ast.Global(["__class__"])]
    position = 0 if ast.get_docstring(function, clean=False) is None else 1
    function.body[position:position] = [ast.copy_location(node, function) for node in declarations]

    scopes = like.co_qualname.split(".")
    classes = [name for name, inner in pairwise(scopes) if "<locals>" not in (name, inner)]
    top = classes[-1] if classes else function.name
    tree: Any = ast.parse(
        f"def _graft_scope({', '.join(free)}):\n {'pass' if top in free else f'global {top}'}\n class {top}: pass"
    )
    if classes:
        tree.body[0].body[1].body = [function]
    else:
        tree.body[0].body[1] = function
    code: CodeType = compile(tree, filename, "exec", like.co_flags & __future__.annotations.compiler_flag, True)
    while code.co_name != function.name or code.co_flags & inspect.CO_OPTIMIZED == 0:
        code = [constant for constant in code.co_consts if isinstance(constant, CodeType)][-1]
    return code.replace(co_qualname=like.co_qualname)
