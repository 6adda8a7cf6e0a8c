"""Cuts source into statements without parsing it.

A check reads a few functions from each of hundreds of files, at dozens of revisions. Cutting is some twenty times
quicker than `ast.parse`, and a piece that did not change between two revisions is parsed once.
"""

import ast
import functools
import itertools
import re
import warnings

_STRING = (
    r'"""(?:[^"\\]++|\\.|"(?!""))*+"""|'
    r"'''(?:[^'\\]++|\\.|'(?!''))*+'''|"
    r'"(?:[^"\\\n]++|\\.)*+"|'
    r"'(?:[^'\\\n]++|\\.)*+'"
)
_COMMENT = r"#[^\n]*+"
_NOT_CODE = rf"{_COMMENT}|{_STRING}|\\."
_PROSE = re.compile(_NOT_CODE, re.DOTALL)
_OPENS_BLOCK = re.compile(rf"{_NOT_CODE}|(:)[ \t]*+(?:{_COMMENT})?\n", re.DOTALL)
_DECORATORS = rf"""[ \t]*+@(?>[^\n#"'\\]++|{_NOT_CODE}|.)*?\n"""
DEFINES = re.compile(rf"(?:{_DECORATORS})??[ \t]*+(?:async[ \t]+)?(def|class)[ \t]+(\w+)", re.DOTALL)
"""Matches a definition up to its name."""
_INDENT = re.compile(r"^[ \t]*(?=[^\s#])", re.MULTILINE)
_BRACKET = re.compile(rf"{_NOT_CODE}|([()])", re.DOTALL)

_LAZY = re.compile(r"^([ \t]*)lazy[ \t]+(?=(?:import|from)\b)", re.MULTILINE)

_ROUND = bytes.maketrans(b"[{", b"((")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"()[]{}"))


@functools.cache
def _statement(indent: str) -> re.Pattern[str]:
    start = rf"{indent}(?![\s#)\]}}]|(?:else|elif|except|finally)\b)"
    return re.compile(rf"""(?:[^\n#"'\\]++|\n(?!{start})|{_NOT_CODE}|["'])*+\n?""", re.DOTALL)


def _depth(code: str) -> int:
    brackets = code.encode().translate(_ROUND, _NOT_BRACKETS)
    return 2 * brackets.count(b"(") - len(brackets)


def _open_after(text: str, before: int) -> int:
    """How many brackets are open after the text."""
    return max(before + _depth(code_only(text)), 0) if before or _depth(text) else 0


def code_only(text: str) -> str:
    """Without comments and strings."""
    return _PROSE.sub("", text)


def indent_of(text: str) -> str:
    match = _INDENT.search(text)
    return match[0] if match else ""


def statements(block: str) -> list[str]:
    """The outermost statements of a block. A definition keeps its decorators, and an `if` its `else`."""
    indent = indent_of(block)
    found, start, end, depth, decorated = [], 0, 0, 0, False
    for piece in _statement(indent).findall(block):
        if not depth:
            decorated = piece.startswith("@", len(indent))
        end, depth = end + len(piece), _open_after(piece, depth)
        if end > start and not decorated and not depth:
            found.append(block[start:end])
            start = end
    return found + _parsed_statements(block[start:]) if depth else found


def _parsed_statements(block: str) -> list[str]:
    """For when brackets seem to stay open, as they do after `f"{"(" if a else ""}"`."""
    lines = [f"{line}\n" for line in block.removesuffix("\n").split("\n")]
    firsts = {min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 2 for node in parse(block)}
    return ["".join(lines[first:end]) for first, end in itertools.pairwise([*sorted(firsts), len(lines)])]


def header_end(definition: str) -> int | None:
    """Where the body of a `def` or `class` starts. None if it is all on one line."""
    start = depth = 0
    for end in (match.end() for match in _OPENS_BLOCK.finditer(definition) if match[1]):
        start, depth = end, _open_after(definition[start:end], depth)
        if not depth:
            return end
    return None


def calls(text: str, name: str) -> list[ast.Call]:
    """The calls of anything with this name."""
    closes: dict[int, int] = {}
    opened: list[int] = []
    for bracket in _BRACKET.finditer(text) if f"{name}(" in text else ():
        if bracket[1] == "(":
            opened.append(bracket.end())
        elif bracket[1] and opened:
            closes[opened.pop()] = bracket.end()
    found = []
    for match in re.finditer(rf"(?<!def )(?<!class )\b{name}\(", text) if closes else ():
        match parse(text[match.start() : closes.get(match.end(), 0)]):
            case [ast.Expr(ast.Call() as call)]:
                found.append(call)
    return found


def parse(text: str) -> list[ast.stmt]:
    """Statements at any indentation, with their lines counted from 2. Nothing, if the text is not Python."""
    indented = bool(indent_of(text))
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(("if 1:\n" if indented else "\n") + text).body
    except SyntaxError, ValueError, MemoryError:
        # Python 3.14 cannot read a lazy import, which binds the same names as a plain one.
        return parse(_LAZY.sub(r"\1", text)) if _LAZY.search(text) else []
    return body[0].body if indented and isinstance(body[0], ast.If) else body
