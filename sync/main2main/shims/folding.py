"""Takes the branches that marks rule out from a file, and the code that can then no longer run."""

import itertools
import re
from collections.abc import Sequence

import libcst as cst
import libcst.matchers as m

from main2main.shims.marks import HAS_EFFECT, ExpressionFolder, answer_of

_Statement = cst.SimpleStatementLine | cst.BaseCompoundStatement
type _Lines = Sequence[cst.EmptyLine]
_EXIT = m.SimpleStatementLine([m.ZeroOrMore(), m.Return() | m.Raise() | m.Continue() | m.Break()])
_PASS = m.SimpleStatementLine([m.Pass()])
_ABOUT_VERSIONS = re.compile(r"\d\.\d+\.\d|(older|newer) vllm|vllm (version|main|release)", re.IGNORECASE)


def fold(code: bytes) -> bytes:
    module = cst.parse_module(code)
    return module.visit(_Folder(module)).bytes


class _Folder(ExpressionFolder):
    def leave_Decorator(
        self, original_node: cst.Decorator, updated_node: cst.Decorator
    ) -> cst.Decorator | cst.RemovalSentinel:
        call = updated_node.decorator
        if isinstance(call, cst.Call) and m.matches(call.func, m.Attribute(attr=m.Name("skipif") | m.Name("skipIf"))):
            return cst.RemoveFromParent() if call.args and answer_of(call.args[0].value) is False else updated_node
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
        if isinstance(following, cst.If) and (answer := answer_of(following.test)) is not None:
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
            notes = (comments, _from_first_comment(remains[0].leading_lines))
            leading = [*apart, *(line for note in notes if not _is_about_versions(note) for line in note)]
            statements += [remains[0].with_changes(leading_lines=leading), *remains[1:]]
            if m.matches(remains[-1], _EXIT):
                break
    return statements


def _remains(statement: _Statement) -> list[_Statement] | None:
    """What takes the place of a statement. None if it stays."""
    match statement:
        case cst.If(test=test) if (answer := answer_of(test)) is not None:
            if isinstance(statement.orelse, cst.If) and not answer:
                return [statement.orelse]
            return _lines(statement if answer else statement.orelse)
        case cst.If(test=test, orelse=None) if _is_emptied(statement.body) and not m.findall(test, HAS_EFFECT):
            return []
        case cst.Try(handlers=[handler]) if (answer := answer_of(handler.type)) is not None:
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
