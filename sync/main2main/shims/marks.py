"""A mark is a name that stands in for a guard and holds its answer. This simplifies the expressions around marks."""

import re

import libcst as cst
import libcst.matchers as m

MARK = re.compile(r"__guard_(\d+)_(True|False)__")
_HARMLESS = m.Name(m.MatchRegex("isinstance|issubclass|hasattr|getattr|len|bool|type|callable"))
HAS_EFFECT = m.Call(func=~_HARMLESS) | m.NamedExpr() | m.Await() | m.Yield()
_LOOSE = cst.BooleanOperation | cst.Comparison | cst.BinaryOperation | cst.UnaryOperation | cst.IfExp | cst.Lambda


def mark(guard: int, answer: bool) -> str:
    return f"__guard_{guard}_{answer}__"


def answer_of(node: cst.CSTNode | None) -> bool | None:
    found = MARK.fullmatch(node.value) if isinstance(node, cst.Name) else None
    return found[2] == "True" if found else None


class ExpressionFolder(cst.CSTTransformer):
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
        if answer_of(left) is not None:
            return self._instead(updated_node, left if answer_of(left) is decisive else right)
        if answer_of(right) is not None and (
            original_node in self._tests or m.matches(left, m.Comparison() | m.UnaryOperation(m.Not()))
        ):
            if answer_of(right) is not decisive:
                return self._instead(updated_node, left)
            if not m.findall(left, HAS_EFFECT):
                return right
        return updated_node

    def leave_IfExp(self, original_node: cst.IfExp, updated_node: cst.IfExp) -> cst.BaseExpression:
        if (answer := answer_of(updated_node.test)) is None:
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
