"""The items between parentheses, be they arguments, parameters or imported names, with their comments and layout."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from main2main.rewrites.text.layout import reindent
from main2main.rewrites.text.source import Function, Source, Splice
from main2main.rewrites.unsure import Unsure

_GAP = re.compile(r"(?:[\s,\\]|#.*)*")
_TO_BRACKET = re.compile(r"(?:[^#(]|#.*)*\(")


@dataclass(frozen=True, slots=True)
class Item:
    code: str
    starts_line: bool | None = None
    """None for a new item, which does as its neighbours do."""
    above: tuple[str, ...] = ()
    beside: str = ""

    def spelled(self, code: str) -> Item:
        return replace(self, code=code)


class Listing:
    def __init__(self, source: Source, node: ast.Call | Function | ast.ImportFrom) -> None:
        self._source = source
        search_from = source.end(node.func) if isinstance(node, ast.Call) else source.head(node)
        if type_parameters := getattr(node, "type_params", None):  # Their bounds may have brackets of their own.
            search_from = source.end(type_parameters[-1])
        self._start = position = _end_of(_TO_BRACKET, source.text, search_from)
        gaps, codes = [], _split(source, node, self._start - 1)
        for code in [*codes, ""]:
            end = _end_of(_GAP, source.text, position)
            gaps.append(source.text[position:end])
            position = end + len(code)
        self._end, self._opening, self._closing = position, gaps[0], gaps[-1]
        self.items = [
            Item(code, "\n" in before, _own_line_comments(before), _comment_beside(after))
            for code, before, after in zip(codes, gaps, gaps[1:], strict=False)
        ]
        self._outer = source.indent(self._start)
        breaks = [gap.rpartition("\n")[2] for gap in gaps[:-1] if "\n" in gap]
        self._inner = breaks[0] if breaks else self._outer + source.indent_step

    def holding(self, items: Sequence[Item], width: int) -> Splice:
        """The same layout for other items or, if that gets too wide, one item a line."""
        text = self._as_before(items)
        if items and self._widest(text) > max(width, self._widest(self._source.text[self._start : self._end])):
            text = self._one_a_line(items)
        return Splice(self._start, self._end, text)

    def _as_before(self, items: Sequence[Item]) -> str:
        last_comma = "," in self._closing.partition("#")[0]
        one_a_line = all(item.starts_line for item in self.items[1:]) if self.items[1:] else "\n" in self._opening
        text = comment = _comment_beside(self._opening) if self.items else ""
        for number, item in enumerate(items):
            wanted = one_a_line if item.starts_line is None else item.starts_line
            if comment or item.above or (wanted if number else "\n" in self._opening):
                text += "".join(f"\n{self._inner}{line}" for line in (*item.above, ""))
            elif number:
                text += " "
            code = item.code
            if item.starts_line is None:
                code = reindent(code, "", self._inner if "\n" in text else self._outer)
            text += code + "," * (last_comma or number + 1 < len(items)) + (comment := item.beside)
        last_comments = "".join(f"\n{self._inner}{line}" for line in _own_line_comments(self._closing))
        if comment or last_comments or (items and "\n" in self._closing):
            closing = self._closing.rpartition("\n")[2] if "\n" in self._closing else self._outer
            return f"{text}{last_comments}\n{closing}"
        return text

    def _one_a_line(self, items: Sequence[Item]) -> str:
        indent = self._outer + self._source.indent_step
        lines = []
        for item in items:
            was = "" if item.starts_line is None else self._inner if "\n" in self._opening else self._outer
            lines += [*item.above, f"{reindent(item.code, was, indent)},{item.beside}"]
        lines += _own_line_comments(self._closing)
        return _comment_beside(self._opening) + "".join(f"\n{indent}{line}" for line in lines) + f"\n{self._outer}"

    def _widest(self, text: str) -> int:
        source = self._source
        before = source.text[source.line_start(self._start) : self._start]
        return max(map(len, (before + text + source.text[self._end : source.next_line(self._end)]).split("\n")))


def _split(source: Source, node: ast.Call | Function | ast.ImportFrom, bracket: int) -> list[str]:
    """The code of each item. `ast` does not say where `*`, `/` or an item's own parentheses are, and libcst does."""
    import libcst as cst  # A third of a second, which a sync without such an edit does not pay.

    nothing = cst.SimpleWhitespace("")
    found: Sequence[object]
    try:
        if isinstance(node, ast.Call):
            call = cst.parse_expression("f" + source.text[bracket : source.end(node)])
            found = [each.with_changes(whitespace_after_arg=nothing) for each in cst.ensure_type(call, cst.Call).args]
        elif isinstance(node, ast.ImportFrom):
            line = cst.parse_statement("from m import " + source.text[bracket : source.end(node)])
            found = line.children[0].children
        else:
            header = cst.parse_statement(f"def f{source.text[bracket : source.start(node.body[0])]}...")
            found = [
                each.with_changes(whitespace_after_param=nothing) if isinstance(each, cst.Param) else each
                for each in cst.ensure_type(header, cst.FunctionDef).params.children
            ]
    except cst.ParserSyntaxError:
        raise Unsure("libcst cannot read this statement") from None
    marks = {cst.ParamStar: "*", cst.ParamSlash: "/"}
    return [
        marks.get(type(each)) or cst.Module([]).code_for_node(each.with_changes(comma=cst.MaybeSentinel.DEFAULT))
        for each in found
        if isinstance(each, cst.Arg | cst.ImportAlias | cst.Param | cst.ParamStar | cst.ParamSlash)
    ]


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    assert match
    return match.end()


def _comment_beside(gap: str) -> str:
    match = re.search(r"[ \t]*#.*", gap.partition("\n")[0])
    return match[0] if match else ""


def _own_line_comments(gap: str) -> tuple[str, ...]:
    return tuple(re.findall(r"#.*", gap.partition("\n")[2]))
