"""A Python file as text and as a tree, and the splices that change it."""

import ast
import io
import re
import tokenize
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from main2main.findings import Span
from main2main.rewrites.unsure import Unsure

Function = ast.FunctionDef | ast.AsyncFunctionDef
Interpolated = ast.JoinedStr | ast.TemplateStr


@dataclass(frozen=True, slots=True, order=True)
class Splice:
    start: int
    end: int
    text: str

    def overlaps(self, other: Splice) -> bool:
        """Text that is only inserted gets in the way of a replacement around it, not of one beside it."""
        return self.start < other.end and other.start < self.end


class Source:
    """Offsets count characters of `text`, in which every line ends in a line feed alone."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self._encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
        self._raw = data.decode(self._encoding)
        self.text = re.sub(r"\r\n?", "\n", self._raw)
        self.tree = ast.parse(self.text)
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", self.text)), len(self.text)]
        self._by_kind: dict[type, list[Any]] = {}

    @property
    def module(self) -> str:
        return module_name(self.path)

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    @cached_property
    def _by_span(self) -> dict[Span, list[ast.AST]]:
        found = defaultdict(list)
        for node in self._parents:
            if hasattr(node, "end_lineno"):
                found[span_of(node)].append(node)
        return found

    def parent(self, node: ast.AST) -> ast.AST:
        return self._parents[node]

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """The nodes that hold this one, innermost first."""
        while node in self._parents:
            yield (node := self._parents[node])

    def enclosing[Node: ast.AST](self, node: ast.AST, kind: type[Node]) -> Node | None:
        return next((each for each in self.around(node) if isinstance(each, kind)), None)

    def function(self, node: ast.AST) -> Function | None:
        return next((each for each in self.around(node) if isinstance(each, Function)), None)

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(each for each in (node, *self.around(node)) if isinstance(each, ast.stmt))

    def in_string(self, node: ast.AST) -> bool:
        """Whether it stands in the braces of an f-string or a t-string."""
        return any(isinstance(each, Interpolated) for each in self.around(node))

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        """The statement with its siblings."""
        fields = ast.iter_fields(self.parent(statement))
        return next(value for _, value in fields if isinstance(value, list) and statement in value)

    def find[Node: ast.AST](self, span: Span, kind: type[Node]) -> Node:
        for node in self._by_span.get(span, ()):
            if isinstance(node, kind):
                return node
        raise Unsure("no rewrite knows this way of using it")

    def all[Node: ast.AST](self, kind: type[Node]) -> list[Node]:
        if kind not in self._by_kind:
            self._by_kind[kind] = [node for node in self._parents if isinstance(node, kind)]
        return self._by_kind[kind]

    @cached_property
    def aliases(self) -> list[ast.alias]:
        return self.all(ast.alias)

    @cached_property
    def functions(self) -> dict[str, Function]:
        """By qualified name, without those inside other functions. Of overloads, the last is the real one."""

        def within(node: ast.AST, prefix: str) -> Iterator[tuple[str, Function]]:
            for child in ast.iter_child_nodes(node):
                if isinstance(child, Function):
                    yield prefix + child.name, child
                elif not isinstance(child, ast.expr):
                    yield from within(child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix)

        return dict(within(self.tree, ""))

    def start(self, node: ast.AST) -> int:
        if decorators := getattr(node, "decorator_list", None):
            return self.text.rindex("@", 0, self.start(decorators[0]))
        return self.head(node)

    def head(self, node: ast.AST) -> int:
        """Its start, below any decorators."""
        return self._offset((span := span_of(node)).line, span.column)

    def end(self, node: ast.AST) -> int:
        return self._offset((span := span_of(node)).end_line, span.end_column)

    def _offset(self, line: int, column: int) -> int:
        start = self._line_starts[line - 1]
        return start + len(self.text[start : start + column].encode()[:column].decode())

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def next_line(self, offset: int) -> int:
        return self.text.find("\n", offset) + 1 or len(self.text)

    def indent(self, offset: int) -> str:
        line = self.text[self.line_start(offset) : self.next_line(offset)]
        return line[: len(line) - len(line.lstrip(" \t"))]

    @cached_property
    def indent_step(self) -> str:
        bodies = (node.body[0] for node in self.tree.body if isinstance(node, Function | ast.ClassDef | ast.If))
        return next(filter(None, (self.indent(self.start(first)) for first in bodies)), "    ")

    def owns_lines(self, statement: ast.stmt) -> bool:
        start, end = self.start(statement), self.end(statement)
        before, after = self.text[self.line_start(start) : start], self.text[end : self.next_line(end)]
        return not before.strip() and after.lstrip()[:1] in ("", "#")

    def lines(self, statement: ast.stmt) -> tuple[int, int]:
        """The whole lines of a statement, with the comment at its end."""
        if not self.owns_lines(statement):
            raise Unsure("the line holds several statements")
        return self.line_start(self.start(statement)), self.next_line(self.end(statement))

    def comments_above(self, line_start: int) -> int:
        """Where the comment lines directly above a line begin."""
        while line_start and self.text[(above := self.line_start(line_start - 1)) : line_start].lstrip()[:1] == "#":
            line_start = above
        return line_start

    def code(self, node: ast.AST, splices: Iterable[Splice] = ()) -> str:
        return self.between(self.start(node), self.end(node), splices)

    def between(self, start: int, end: int, splices: Iterable[Splice] = ()) -> str:
        return _spliced(self.text, start, end, splices)

    def replacing(self, node: ast.AST, text: str) -> Splice:
        return Splice(self.start(node), self.end(node), text)

    def renaming(self, node: ast.Attribute, name: str) -> Splice:
        return Splice(self.end(node) - len(node.attr), self.end(node), name)

    def below(self, statement: ast.stmt, lines: str) -> Splice:
        end = self.lines(statement)[1]
        return Splice(end, end, lines if self.text[end - 1] == "\n" else "\n" + lines)

    def encode(self, splices: Iterable[Splice]) -> bytes:
        """The changed file in its own encoding. Old lines keep their ends, and new ones end as the first does."""
        newline = match[0] if (match := re.search(r"\r\n?|\n", self._raw)) else "\n"
        shortened = [match.start() - count for count, match in enumerate(re.finditer("\r\n", self._raw))]

        def raw(offset: int) -> int:
            return offset + bisect_left(shortened, offset)

        moved = [Splice(raw(each.start), raw(each.end), each.text.replace("\n", newline)) for each in splices]
        return _spliced(self._raw, 0, len(self._raw), moved).encode(self._encoding)


def module_name(path: str) -> str:
    return path.removeprefix("src/").removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def is_lazy(statement: ast.AST) -> bool:
    """Whether it is a `lazy import`, which only Python 3.15 has a field for."""
    return bool(getattr(statement, "is_lazy", False))


def span_of(node: Any) -> Span:
    return Span(node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)


def _spliced(text: str, start: int, end: int, splices: Iterable[Splice]) -> str:
    pieces = []
    for splice in sorted(splices, key=lambda each: (each.start, each.end)):
        if splice.start < start:
            raise Unsure("two edits meet in one place")
        pieces += [text[start : splice.start], splice.text]
        start = splice.end
    return "".join(pieces) + text[start:end]
