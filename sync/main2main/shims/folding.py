"""Takes guards with known answers out of a file, and with them the code that can no longer run.

Each guard was replaced with a mark, a name that holds its answer. Only what a mark reaches is simplified.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

import libcst as cst
import libcst.matchers as m

MARK = re.compile(r"__guard_(\d+)_(True|False)__")

_Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement
_Lines = Sequence[cst.EmptyLine]
_EXIT = m.SimpleStatementLine([m.ZeroOrMore(), m.Return() | m.Raise() | m.Continue() | m.Break()])
_PASS = m.SimpleStatementLine([m.Pass()])
_HARMLESS = m.Name(m.MatchRegex("isinstance|issubclass|hasattr|getattr|len|bool|type|callable"))
_HAS_EFFECT = m.Call(func=~_HARMLESS) | m.NamedExpr() | m.Await() | m.Yield()
_LOOSE = cst.BooleanOperation | cst.Comparison | cst.BinaryOperation | cst.UnaryOperation | cst.IfExp | cst.Lambda
_ABOUT_VERSIONS = re.compile(r"\d\.\d+|version|main2main|compat|\b(older|newer|release|main)\b", re.IGNORECASE)


def mark(guard: int, answer: bool) -> str:
    return f"__guard_{guard}_{answer}__"


def fold(code: bytes) -> bytes:
    module = cst.parse_module(code)
    return module.visit(_Folder(module)).bytes


def _answer(node: cst.CSTNode | None) -> bool | None:
    found = MARK.fullmatch(node.value) if isinstance(node, cst.Name) else None
    return found[2] == "True" if found else None


class _Folder(cst.CSTTransformer):
    def __init__(self, module: cst.Module) -> None:
        self._module = module
        self._tests: set[cst.CSTNode] = set()
        """Expressions of which only the truth is used."""
        self._classes: set[cst.CSTNode] = set()
        """The second arguments of `isinstance` and `issubclass`."""
        self._chosen: set[cst.CSTNode] = set()
        """Expressions that took the place of a conditional one."""

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.If | cst.IfExp | cst.While | cst.CompIf):
            self._tests.add(node.test)
        elif isinstance(node, cst.UnaryOperation) and isinstance(node.operator, cst.Not):
            self._tests.add(node.expression)
        elif isinstance(node, cst.BooleanOperation) and node in self._tests:
            self._tests.update((node.left, node.right))
        elif isinstance(node, cst.Call) and m.matches(node.func, m.Name("isinstance") | m.Name("issubclass")):
            self._classes.update(each.value for each in node.args[1:])
        return True

    def leave_UnaryOperation(
        self, original_node: cst.UnaryOperation, updated_node: cst.UnaryOperation
    ) -> cst.BaseExpression:
        operand = updated_node.expression
        if (
            isinstance(updated_node.operator, cst.Not)
            and isinstance(operand, cst.Name)
            and (found := MARK.fullmatch(operand.value))
        ):
            return cst.Name(mark(int(found[1]), found[2] == "False"))
        return updated_node

    def leave_BooleanOperation(
        self, original_node: cst.BooleanOperation, updated_node: cst.BooleanOperation
    ) -> cst.BaseExpression:
        left, right = updated_node.left, updated_node.right
        decisive = isinstance(updated_node.operator, cst.Or)
        if _answer(left) is not None:
            return self._instead(updated_node, left if _answer(left) is decisive else right)
        if _answer(right) is not None and (
            original_node in self._tests or m.matches(left, m.Comparison() | m.UnaryOperation(m.Not()))
        ):
            if _answer(right) is not decisive:
                return self._instead(updated_node, left)
            if not m.findall(left, _HAS_EFFECT):
                return right
        return updated_node

    def leave_IfExp(self, original_node: cst.IfExp, updated_node: cst.IfExp) -> cst.BaseExpression:
        if (answer := _answer(updated_node.test)) is None:
            return updated_node
        chosen = self._instead(updated_node, updated_node.body if answer else updated_node.orelse)
        self._chosen.add(chosen)
        return chosen

    def _instead(self, whole: cst.BaseExpression, part: cst.BaseExpression) -> cst.BaseExpression:
        """The part keeps the parentheses of the whole only if it needs them."""
        needed = isinstance(part, _LOOSE) or "\n" in self._module.code_for_node(part)
        return part.with_changes(lpar=whole.lpar, rpar=whole.rpar) if whole.lpar and needed and not part.lpar else part

    def leave_Tuple(self, original_node: cst.Tuple, updated_node: cst.Tuple) -> cst.BaseExpression:
        """`(A, *((B,) if guard else ()))` becomes `(A, B)`, or `(A,)`."""
        elements: list[cst.BaseElement] = []
        for each in updated_node.elements:
            if (
                isinstance(each, cst.StarredElement)
                and each.value in self._chosen
                and isinstance(each.value, cst.Tuple)
            ):
                elements += [inner.with_changes(comma=each.comma) for inner in each.value.elements]
            else:
                elements.append(each)
        if elements == list(updated_node.elements):
            return updated_node
        if len(elements) == 1 and original_node in self._classes:
            return elements[0].value
        elements[-1:] = [each.with_changes(comma=updated_node.elements[-1].comma) for each in elements[-1:]]
        return updated_node.with_changes(elements=elements)

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        """`**({"a": 1} if guard else {})` becomes `a=1`, or nothing."""
        arguments = [new for old in updated_node.args for new in self._spread(old)]
        if len(arguments) == len(updated_node.args) and all(map(updated_node.args.__contains__, arguments)):
            return updated_node
        first, last = updated_node.args[0], updated_node.args[-1]
        between = first.comma if len(updated_node.args) > 1 else cst.MaybeSentinel.DEFAULT
        arguments = [each if each in updated_node.args else each.with_changes(comma=between) for each in arguments]
        if not arguments:
            return updated_node.with_changes(args=[], whitespace_before_args=cst.SimpleWhitespace(""))
        arguments[-1] = arguments[-1].with_changes(comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)
        return updated_node.with_changes(args=arguments)

    def _spread(self, argument: cst.Arg) -> list[cst.Arg]:
        value = argument.value
        if value in self._chosen and argument.star == "*" and isinstance(value, cst.Tuple | cst.List):
            return [
                cst.Arg(each.value, star="*" if isinstance(each, cst.StarredElement) else "") for each in value.elements
            ]
        if value in self._chosen and argument.star == "**" and isinstance(value, cst.Dict):
            keys = [getattr(getattr(each, "key", None), "evaluated_value", None) for each in value.elements]
            if all(isinstance(key, str) and key.isidentifier() for key in keys):
                tight = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
                return [
                    cst.Arg(each.value, cst.Name(str(key)), tight)
                    for key, each in zip(keys, value.elements, strict=True)
                ]
        return [argument]

    def leave_Decorator(
        self, original_node: cst.Decorator, updated_node: cst.Decorator
    ) -> cst.Decorator | cst.RemovalSentinel:
        call = updated_node.decorator
        if isinstance(call, cst.Call) and m.matches(call.func, m.Attribute(attr=m.Name("skipif") | m.Name("skipIf"))):
            return cst.RemoveFromParent() if call.args and _answer(call.args[0].value) is False else updated_node
        return updated_node

    def leave_Module(self, original_node: cst.Module, updated_node: cst.Module) -> cst.Module:
        """A definition that comes out of a branch gets the two blank lines of the top level."""
        body, before = _settled(updated_node.body), set(updated_node.body)
        for number, pair in enumerate(itertools.pairwise(body), 1):
            if any(isinstance(each, cst.FunctionDef | cst.ClassDef) for each in pair) and not before.issuperset(pair):
                lines = [cst.EmptyLine(), cst.EmptyLine(), *_from_first_comment(pair[1].leading_lines)]
                body[number] = pair[1].with_changes(leading_lines=lines)
        return updated_node.with_changes(body=body)

    def leave_IndentedBlock(
        self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock
    ) -> cst.IndentedBlock:
        return updated_node.with_changes(body=_settled(updated_node.body))

    def leave_If(self, original_node: cst.If, updated_node: cst.If) -> cst.If:
        """Settles its `elif`. The `if` itself is for its block to settle."""
        following = updated_node.orelse
        if isinstance(following, cst.If) and (answer := _answer(following.test)) is not None:
            following = cst.Else(following.body, following.leading_lines) if answer else following.orelse
        if isinstance(following, cst.Else) and _is_emptied(following.body):
            following = None
        return updated_node.with_changes(orelse=following)

    def leave_FunctionDef(self, original_node: cst.FunctionDef, updated_node: cst.FunctionDef) -> cst.FunctionDef:
        """An early `return` that is now the last statement says nothing."""
        bare = m.SimpleStatementLine([m.Return(value=None)])
        *others, last = updated_node.body.body or [cst.Pass()]
        if others and m.matches(last, bare) and not m.matches(original_node.body.body[-1], bare):
            return updated_node.with_changes(body=updated_node.body.with_changes(body=others))
        return updated_node


def _settled(body: Sequence[cst.BaseStatement]) -> list[_Statement]:
    statements: list[_Statement] = []
    gap: _Lines = ()  # what stood above the statement before, if that went
    went = False
    for statement in _statements(body):
        remains = _remains(statement)
        above = statement.leading_lines
        if went and (len(gap) > len(_blank(above)) or not statements):
            above = [*gap, *_from_first_comment(above)]
        comments = _adjoining(above)
        apart = above[: len(above) - len(comments)]
        gap, went = apart, remains == []
        if remains is None:
            statements.append(
                statement if above is statement.leading_lines else statement.with_changes(leading_lines=above)
            )
        elif remains:
            leading = [
                *(apart if _is_about_versions(comments) else above),
                *_from_first_comment(remains[0].leading_lines),
            ]
            statements += [remains[0].with_changes(leading_lines=leading), *remains[1:]]
            if m.matches(remains[-1], _EXIT):
                break
    return statements


def _remains(statement: _Statement) -> list[_Statement] | None:
    """What takes the place of a statement. None if it stays."""
    match statement:
        case cst.If(test=test) if (answer := _answer(test)) is not None:
            if isinstance(statement.orelse, cst.If) and not answer:
                return [statement.orelse]
            return _lines(statement if answer else statement.orelse)
        case cst.If(test=test, orelse=None) if _is_emptied(statement.body) and not m.findall(test, _HAS_EFFECT):
            return []
        case cst.Try(handlers=[handler]) if (answer := _answer(handler.type)) is not None:
            return _lines(statement) + _lines(statement.orelse) if answer else _lines(handler)
    return None


def _lines(clause: cst.If | cst.Else | cst.Try | cst.ExceptHandler | None) -> list[_Statement]:
    if clause is None:
        return []
    suite = clause.body
    if isinstance(suite, cst.SimpleStatementSuite):
        lines: Sequence[object] = [cst.SimpleStatementLine(suite.body, trailing_whitespace=suite.trailing_whitespace)]
    else:
        lines = suite.body
    return [each for each in _statements(lines) if not m.matches(each, _PASS)]


def _statements(body: Sequence[object]) -> list[_Statement]:
    return [each for each in body if isinstance(each, _Statement)]


def _is_about_versions(comments: _Lines) -> bool:
    return any(line.comment and _ABOUT_VERSIONS.search(line.comment.value) for line in comments)


def _is_emptied(suite: cst.BaseSuite) -> bool:
    return not suite.body


def _blank(lines: _Lines) -> _Lines:
    """The blank lines at the start."""
    return lines[: next((number for number, line in enumerate(lines) if line.comment), len(lines))]


def _from_first_comment(lines: _Lines) -> _Lines:
    return lines[len(_blank(lines)) :]


def _adjoining(lines: _Lines) -> _Lines:
    """The comments at the end, which belong to the statement below."""
    return lines[max((number + 1 for number, line in enumerate(lines) if not line.comment), default=0) :]
