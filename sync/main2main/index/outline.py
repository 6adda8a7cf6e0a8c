"""Cuts source into statements without parsing it.

A check reads a few functions from each of hundreds of files, at dozens of revisions. Cutting is some twenty times
quicker than `ast.parse`, and a piece that did not change between two revisions is parsed once.
"""

import ast
import functools
import re
import warnings

_STRING = (
    r'"""(?:[^"\\]++|\\.|"(?!""))*+"""|'
    r"'''(?:[^'\\]++|\\.|'(?!''))*+'''|"
    r'"(?:[^"\\\n]++|\\.)*+"|'
    r"'(?:[^'\\\n]++|\\.)*+'"
)
_COMMENT = r"#[^\n]*+"
_PROSE = re.compile(f"{_COMMENT}|{_STRING}", re.DOTALL)
_OPENS_BLOCK = re.compile(rf"""{_COMMENT}|{_STRING}|(:)[ \t]*+(?:{_COMMENT})?\n""", re.DOTALL)
_INDENT = re.compile(r"^[ \t]*(?=[^\s#])", re.MULTILINE)
_BRACKET = re.compile(rf"{_COMMENT}|{_STRING}|([()])", re.DOTALL)


_ROUND = bytes.maketrans(b"[{", b"((")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"()[]{}"))


@functools.cache
def _statement(indent: str) -> re.Pattern[str]:
    start = rf"{indent}(?![\s#)\]}}]|(?:else|elif|except|finally)\b)"
    return re.compile(rf"""(?:[^\n#"'\\]++|\n(?!{start})|{_COMMENT}|{_STRING}|\\.|["'])*+\n?""", re.DOTALL)


def _depth(code: str) -> int:
    brackets = code.encode().translate(_ROUND, _NOT_BRACKETS)
    return 2 * brackets.count(b"(") - len(brackets)


def _is_open(text: str) -> bool:
    return _depth(text) != 0 and _depth(code_only(text)) > 0


def code_only(text: str) -> str:
    """Without comments and strings."""
    return _PROSE.sub("", text)


def indent_of(text: str) -> str:
    match = _INDENT.search(text)
    return match[0] if match else ""


def statements(block: str) -> list[str]:
    """The outermost statements of a block. A definition keeps its decorators, and an `if` its `else`."""
    indent = indent_of(block)
    found, held, decorated = [], "", False
    for piece in _statement(indent).findall(block):
        if not held or (decorated and not _is_open(held)):
            decorated = piece.startswith("@", len(indent))
        held += piece
        if held and not decorated and not _is_open(held):
            found.append(held)
            held = ""
    return found


def header_end(definition: str) -> int | None:
    """Where the body of a `def` or `class` starts. None if it is all on one line."""
    ends = (match.end() for match in _OPENS_BLOCK.finditer(definition) if match[1])
    return next((end for end in ends if not _is_open(definition[:end])), None)


def calls(text: str, name: str) -> list[ast.Call]:
    """The calls of anything with this name."""
    found = []
    for match in re.finditer(rf"{name}\(", text) if f"{name}(" in text else ():
        if re.search(r"(\w|def |class )$", text[max(match.start() - 6, 0) : match.start()]):
            continue
        depth = 0
        for bracket in _BRACKET.finditer(text, match.end() - 1):
            depth += {"(": 1, ")": -1, None: 0}[bracket[1]]
            if depth == 0:
                match parse(text[match.start() : bracket.end()]):
                    case [ast.Expr(ast.Call() as call)]:
                        found.append(call)
                break
    return found


def parse(text: str) -> list[ast.stmt]:
    """Statements at any indentation, with their lines counted from 2. Nothing, if the text is not Python."""
    indented = bool(indent_of(text))
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(("if 1:\n" if indented else "\n") + text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    return body[0].body if indented and isinstance(body[0], ast.If) else body
