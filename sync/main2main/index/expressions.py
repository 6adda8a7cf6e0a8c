"""Turns expressions and annotations into terms."""

import ast
import builtins
from collections.abc import Callable, Mapping
from typing import Any

from main2main.index import outline, terms
from main2main.index.terms import UNKNOWN, Term, step

_BUILTINS = frozenset(name for name in vars(builtins) if not name.startswith("__"))
_TRANSPARENT = {"Optional", "Union", "Annotated", "ClassVar", "Final", "InitVar", "SkipValidation", "Required"}
_CONTAINERS = {
    **dict.fromkeys(["list", "List", "Sequence", "Iterable", "Iterator", "deque", "set", "Set"], terms.LIST),
    **dict.fromkeys(["Generator", "AsyncGenerator", "AsyncIterator"], terms.LIST),
    **dict.fromkeys(["ContextManager", "AbstractContextManager", "AbstractAsyncContextManager"], terms.MANAGER),
    **dict.fromkeys(["dict", "Dict", "Mapping", "defaultdict", "OrderedDict"], terms.DICT),
    **dict.fromkeys(["tuple", "Tuple"], terms.TUPLE),
}
_DISPLAYS = {
    ast.List: terms.LIST,
    ast.ListComp: terms.LIST,
    ast.Tuple: terms.TUPLE,
    ast.Dict: terms.DICT,
    ast.DictComp: terms.DICT,
}
_SAME_VALUE = {"copy.copy", "copy.deepcopy", "dataclasses.replace", "weakref.proxy"}


class Expressions:
    """The scanner extends `attribute`, `call`, `subscript` and `other` to see the expressions that are skipped here."""

    def __init__(self, module: Term, names: dict[str, Term], owner: Term, outer: Mapping[str, Term]) -> None:
        self.module = module
        self.names = names
        """What each local variable holds here and, under its term, each attribute that `isinstance` narrowed."""
        self.outer = outer
        """The variables of the scopes around. A name that is in neither is the module's, or a builtin."""
        self.owner = owner
        """The class whose method this is."""

    def value(self, node: Any) -> Term:
        kind = type(node)
        if kind is ast.Name:
            return self.name(node.id)
        if kind is ast.Attribute:
            return self.attribute(node)
        if kind is ast.Call:
            return self.call(node)
        if kind is ast.Subscript:
            return self.subscript(node)
        if kind is ast.Constant:
            return self.constant(node)
        return self.other(node)

    def name(self, name: str) -> Term:
        known = self.names.get(name) or self.outer.get(name)
        return known or f"{'builtins' if name in _BUILTINS else self.module}.{name}"

    def attribute(self, node: ast.Attribute) -> Term:
        term = step(self.value(node.value) or "?", node.attr)
        return self.names.get(term, term)

    def subscript(self, node: ast.Subscript) -> Term:
        container = self.value(node.value)
        if container == "sys.modules" and isinstance(node.slice, ast.Constant):
            return terms.of_module(str(node.slice.value))
        if terms.leaf(container) == "Literal":  # A type alias.
            return self.declared(node).removesuffix(".()")
        match node.slice:
            case ast.Constant(int(index)):
                return step(container, f"[{index:d}]")
            case ast.UnaryOp(ast.USub(), ast.Constant(int(index))):
                return step(container, f"[-{index:d}]")
        return step(container, terms.SLICE if isinstance(node.slice, ast.Slice) else terms.ITEM)

    def constant(self, node: ast.Constant) -> Term:
        return terms.NONE if node.value is None else f"builtins.{type(node.value).__name__}.()"

    def call(self, node: ast.Call) -> Term:
        return self.result(node, self.value(node.func), self.value)

    def result(self, node: ast.Call, callee: Term, argument: Callable[[ast.expr], Term]) -> Term:
        if callee == "builtins.super":
            return step(argument(node.args[0]) if node.args else self.owner, terms.SUPER)
        if callee in _SAME_VALUE and node.args:
            return argument(node.args[0])
        if callee == "typing.cast" and node.args:
            return self.declared(node.args[0])
        if callee in ("importlib.import_module", "sys.modules.get", "builtins.getattr"):
            match node.args:
                case [ast.Constant(str(module))]:
                    return terms.of_module(module)
                case [owner, ast.Constant(str(name)), *_]:
                    return terms.spelt(argument(owner), name)
        return step(callee, terms.CALL)

    def other(self, node: ast.expr) -> Term:
        if isinstance(node, ast.IfExp):
            return either(self.value(node.body), self.value(node.orelse))
        if isinstance(node, ast.Await):
            return self.value(node.value)
        return self.display(node)

    def display(self, node: ast.expr) -> Term:
        return f"?.{_DISPLAYS[type(node)]}" if type(node) in _DISPLAYS else UNKNOWN

    def declared(self, annotation: ast.expr | None) -> Term:
        """A value of this type: of the first one, if it is a union."""
        return next(iter(self.alternatives(annotation)), UNKNOWN)

    def alternatives(self, annotation: ast.expr | None) -> list[Term]:
        match annotation:
            case ast.Name() | ast.Attribute():
                term = self.value(annotation)
                return [] if terms.leaf(term) in ("Any", "object") else [step(term, terms.CALL)]
            case ast.BinOp(left, ast.BitOr(), right):
                return self.alternatives(left) + self.alternatives(right)
            case ast.Constant(str(text)):
                match outline.parse(text.strip()):
                    case [ast.Expr(quoted)]:
                        return self.alternatives(quoted)
            case ast.Subscript(generic, inner):
                return self._generic(self.value(generic), inner.elts if isinstance(inner, ast.Tuple) else [inner])
        return []

    def _generic(self, generic: Term, arguments: list[ast.expr]) -> list[Term]:
        name = terms.leaf(generic)
        if name in _TRANSPARENT:
            return [term for each in arguments[: None if name == "Union" else 1] for term in self.alternatives(each)]
        if name == "Literal":
            return list(dict.fromkeys(self.constant(each) for each in arguments if isinstance(each, ast.Constant)))
        if name in ("type", "Type"):
            return [term.removesuffix(".()") for each in arguments for term in self.alternatives(each)]
        if kind := _CONTAINERS.get(name):
            if kind == terms.TUPLE and not any(getattr(each, "value", None) is ... for each in arguments):
                is_open = any(isinstance(each, ast.Starred) for each in arguments)
                return [terms.tuple_of([] if is_open else list(map(self.declared, arguments)))]
            element = arguments[-1 if kind == terms.DICT else 0] if arguments else None
            return [step(self.declared(element) or "?", kind)]
        return [step(generic, terms.CALL)]


def either(first: Term, second: Term) -> Term:
    """The more telling of two values that a variable may hold."""
    if ".?" in first and "?" not in second and second not in (UNKNOWN, terms.NONE):
        return second
    return second if not first or first == terms.NONE or (first[0] == "?" and second[:1] not in "?") else first
