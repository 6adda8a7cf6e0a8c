"""What a declared type allows, as far as unpacking, indexing, iterating, calling and arithmetic can tell."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from main2main.index import terms
from main2main.index.definitions import Function, Source
from main2main.index.values import Foreign
from main2main.index.world import World

type Shapes = set[str]
"""Empty, if it may be any."""

NONE = {"None"}

_SEQUENCES = {"list", "List", "Sequence", "Iterable", "Iterator", "set"}
_SCALARS = {"int", "float", "bool", "str", "bytes"}
_LIBRARIES = {"torch", "numpy", "transformers"}


class Callback(NamedTuple):
    parameters: int
    result: Shapes
    text: str


def differ(old: Shapes, new: Shapes) -> bool:
    if len(old) > 1 and len(new) > 1:
        old, new = old - NONE, new - NONE
    sizes = [{shape for shape in shapes if shape.startswith("tuple of")} for shapes in (old, new)]
    return not sizes[0] & sizes[1] if all(sizes) else bool(old and new) and not old & new


def returned(node: ast.AST) -> Iterator[ast.expr]:
    """What a function returns, leaving out the definitions in it."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return) and child.value:
            yield child.value
        elif not isinstance(child, ast.expr | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from returned(child)


def result(function: Function, world: World) -> Shapes:
    """As declared or, failing that, as the `return` statements show it if each is a tuple."""
    if function.returns or "return " not in function.text:
        return Annotations(function, world).shapes(function.returns)
    values = list(returned(function.node))
    tuples = [each.elts for each in values if isinstance(each, ast.Tuple)]
    is_sure = len(tuples) == len(values) and not any(isinstance(one, ast.Starred) for each in tuples for one in each)
    return {f"tuple of {len(each)}" for each in tuples} if is_sure else set()


class Annotations(NamedTuple):
    """Reads those of one function or class."""

    source: Source
    world: World

    def shapes(self, annotation: ast.expr | None) -> Shapes:
        shapes = self.shapes
        match annotation:
            case ast.Constant(None):
                return NONE
            case ast.BinOp(left, ast.BitOr(), right):
                return shapes(left) and shapes(right) and shapes(left) | shapes(right)
            case ast.Subscript(ast.Name("Optional"), inner):
                return shapes(inner) and shapes(inner) | NONE
            case ast.Subscript(ast.Name("tuple" | "Tuple"), ast.Tuple([element, ast.Constant(rest)])) if rest is ...:
                return {f"sequence of {shape}" for shape in shapes(element)}
            case ast.Subscript(ast.Name("tuple" | "Tuple"), ast.Tuple(elements)):
                alike = set.intersection(*map(shapes, elements)) if elements else set()
                return {f"tuple of {len(elements)}", *(f"sequence of {shape}" for shape in alike)}
            case ast.Subscript(ast.Name(name), element) if name in _SEQUENCES:
                return {f"sequence of {shape}" for shape in shapes(element)}
            case ast.Subscript(ast.Name("dict" | "Dict" | "Mapping")):
                return {"mapping"}
            case ast.Subscript(ast.Name("Callable")):
                return {"object"}
            case ast.Name(name) if name in _SCALARS:
                return {"scalar"}
            case ast.Name() | ast.Attribute() | ast.Constant(str()):
                return self._named(self.source.reader().declared(annotation))
        return set()

    def callback(self, annotation: ast.expr | None) -> Callback | None:
        """A `Callable` that lists its parameters, or a protocol that is only called."""
        match annotation:
            case ast.Subscript(ast.Name("Callable"), ast.Tuple([ast.List(parameters), gives])):
                return Callback(len(parameters), self.shapes(gives), ast.unparse(annotation))
        cls = self.world.owner(self.source.reader().declared(annotation))
        if cls and "Protocol" in map(terms.leaf, cls.bases) and (call := self.world.method([cls], "__call__")):
            signature = call.signature.bound()
            text = f"{signature} -> {ast.unparse(call.returns or ast.Constant(None))}"
            return Callback(len(signature.names), result(call, self.world), text)
        return None

    def _named(self, term: terms.Term) -> Shapes:
        """An alias may stand for anything, so only a class says something."""
        if cls := self.world.owner(term):
            is_scalar = any(terms.leaf(base) in (*_SCALARS, "IntEnum", "StrEnum") for base in cls.bases)
            return {"object", "scalar"} if is_scalar else {"object"}
        packages = (terms.package(each.term) for each in self.world.resolve(term) if isinstance(each, Foreign))
        return set() if _LIBRARIES.isdisjoint(packages) else {"object"}
