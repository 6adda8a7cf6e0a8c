"""Indentation, parentheses and line width for code that lands in a new place."""

import ast
import io
import itertools
import re
import tokenize
from collections.abc import Iterable

from main2main.rewrites.text.source import Source

_USUAL_WIDTHS = (80, 88, 100, 120)
_LOOSEST_FIRST = (
    (ast.NamedExpr, ast.Yield, ast.YieldFrom),
    (ast.Lambda, ast.IfExp, ast.comprehension),
    (ast.Or,),
    (ast.And,),
    (ast.Not,),
    (ast.Compare,),
    (ast.BinOp,),
    (ast.UnaryOp, ast.Await),
)
_ATOM = len(_LOOSEST_FIRST)


def line_width(files: Iterable[bytes]) -> int:
    """The limit that a sample of the files keeps to, but for the odd long line."""
    lengths = sorted(len(line) for data in itertools.islice(files, 60) for line in data.splitlines())
    usual = lengths[len(lengths) * 199 // 200] if len(lengths) >= 200 else _USUAL_WIDTHS[-1]
    return next((width for width in _USUAL_WIDTHS if usual <= width), _USUAL_WIDTHS[-1])


def reindent(code: str, old: str, new: str) -> str:
    """Move the lines after the first from one indentation to another. Lines inside a string are its value."""
    if "\n" not in code or old == new:
        return code
    # In brackets, the tokenizer takes any indentation.
    tokens = tokenize.generate_tokens(io.StringIO(f"({code}\n)").readline)
    in_strings = {line for token in tokens for line in range(token.start[0], token.end[0])}
    return "\n".join(
        new + line.removeprefix(old) if number and line.strip() and number not in in_strings else line
        for number, line in enumerate(code.split("\n"))
    )


def fitted(source: Source, node: ast.expr, code: str) -> str:
    """The expression, in parentheses if it needs them in the place of `node`."""
    parent = source.parent(node)
    if isinstance(node, ast.Slice | ast.Starred) or getattr(parent, "slice", None) is node:
        return code
    new = expression(code)
    if isinstance(new, ast.Tuple) and not code.startswith("("):
        needed = not isinstance(parent, ast.stmt) or "\n" in code
    elif source.text[: source.start(node)].rstrip()[-1:] + source.text[source.end(node) :].lstrip()[:1] == "()":
        needed = False
    elif isinstance(parent, ast.BinOp) and isinstance(new, ast.BinOp) and parent.left is node and "\n" not in code:
        needed = type(parent.op) is not type(new.op)
    elif not _stands_alone(code) and not _starts_inner_line(source, node):
        indent = source.indent(source.start(node))
        return f"(\n{indent}{source.indent_step}{reindent(code, indent, indent + source.indent_step)}\n{indent})"
    elif isinstance(parent, ast.Attribute | ast.Subscript | ast.Starred) or getattr(parent, "func", None) is node:
        needed = _binding(new) < _ATOM
    else:
        needed = _binding(new) <= (_binding(parent) if _binding(parent) < _ATOM else 0)
    return f"({code})" if needed else code


def wrapped_targets(source: Source, target: ast.expr, codes: list[str], width: int) -> str:
    """The targets of an assignment in the place of `target`: on its line if they fit, and else one a line."""
    start, end, line = source.start(target), source.end(target), ", ".join(codes)
    if len(codes) == 1 or start - source.line_start(start) + len(line) + source.next_line(end) - end <= width + 1:
        return line
    indent = source.indent(start)
    return "(\n" + "".join(f"{indent}{source.indent_step}{code},\n" for code in codes) + f"{indent})"


def on_one_line(code: str, room: int) -> str:
    """Undoes the wrapping of a narrower file, if there is room and nothing is lost."""
    line = re.sub(r"\n\s*", " ", re.sub(r"(?<=[(\[{])\n\s*|\n\s*(?=[)\]}])", "", code))
    keeps_lines = "#" in code or re.search(r",\n\s*[)\]}]", code) or len(line) > room
    return code if keeps_lines or ast.dump(expression(line)) != ast.dump(expression(code)) else line


def expression(code: str) -> ast.expr:
    return ast.parse(f"({code}\n)", mode="eval").body


def _starts_inner_line(source: Source, node: ast.expr) -> bool:
    """Then there are brackets around it already."""
    start = source.start(node)
    before = source.text[:start].rstrip(" \t")
    return before.endswith("\n") and not before.endswith("\\\n") and start != source.start(source.statement(node))


def _stands_alone(code: str) -> bool:
    """An expression that is spread over lines may have relied on brackets around it."""
    try:
        ast.parse(code, mode="eval")
    except SyntaxError:
        return False
    return True


def _binding(node: ast.AST) -> int:
    parts = (node, getattr(node, "op", None))
    ranks = (rank for rank, kinds in enumerate(_LOOSEST_FIRST) if any(isinstance(part, kinds) for part in parts))
    return next(ranks, _ATOM)
