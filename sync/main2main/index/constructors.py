"""What calling a function or a class asks of its caller, and which constructors it runs."""

import ast
import functools
import re
from typing import TYPE_CHECKING, NamedTuple

from main2main.index import outline, terms
from main2main.index.definitions import Class, Function
from main2main.index.terms import Term
from main2main.index.values import Bound, Foreign, Super
from main2main.signature import Parameter, Passing, Signature
from main2main.upstream import PACKAGE

if TYPE_CHECKING:
    from main2main.index.world import World

_CALLS_ANOTHER = re.compile(r"super\((\w*)(?:, self)?\)\.__init__\(|(\w+)\.__init__\(\s*self\b")
_CALLS_SAVED = re.compile(r"\b(?!__init__)\w*(init|orig)\w*\(\s*self[,)]|self\.\w*orig\w*init\w*\(")
"""A wrapper's call of the original, under whatever name it was saved."""
_RECORD_BASES = {"NamedTuple", "Struct"}
_HARMLESS_DECORATORS = {
    *("staticmethod", "classmethod", "abstractmethod", "override", "final", "cache", "lru_cache", "contextmanager"),
    *("asynccontextmanager", "inference_mode", "no_grad"),
}


class Callee(NamedTuple):
    parts: tuple[Function | Class, ...]
    """A function, or the classes whose fields make up a constructor."""
    bound: bool

    @property
    def term(self) -> Term:
        return next((part for part in self.parts if part.is_upstream), self.parts[0]).term

    @property
    def is_upstream(self) -> bool:
        return terms.is_upstream(self.term)

    @property
    def is_record(self) -> bool:
        return isinstance(self.parts[0], Class)

    @property
    def is_plain(self) -> bool:
        """No decorator may have given it other parameters than it shows."""
        return self.is_record or set(self.parts[0].decorators) <= _HARMLESS_DECORATORS

    @property
    def signature(self) -> Signature:
        if isinstance(function := self.parts[0], Function):
            return function.signature.bound() if self.bound else function.signature
        fields = {name: field for cls in reversed(self.parts) for name, field in _fields(cls).items()}
        taken = [field for field in fields.values() if field]
        return Signature(tuple(sorted(taken, key=lambda field: field.passing is Passing.KEYWORD)))


def callable_of(world: World, term: Term) -> Callee | None:
    if term.endswith(".__init__"):
        match world.resolve(term.removesuffix(".__init__")):
            case [Super(cls)]:
                return _constructor(world, world.ancestry(cls)[1:])
    match world.resolve(term):
        case [Function() as function]:
            return Callee((function,), bound=False)
        case [Bound(function)]:
            return Callee((function,), bound=True)
        case [Class() as cls]:
            return _constructor(world, world.ancestry(cls))
    return None


def _constructor(world: World, ancestry: list[Class | Foreign]) -> Callee | None:
    by_base = any(isinstance(each, Foreign) and terms.leaf(each.term) in _RECORD_BASES for each in ancestry)
    for position, cls in enumerate(ancestry):
        if isinstance(cls, Foreign):
            if cls.term.startswith(("?", f"{PACKAGE}_")):
                return None
        elif function := world.method([cls], "__init__"):
            return Callee((function,), bound=True)
        elif by_base or _is_dataclass(cls):
            rest = [each for each in ancestry[position:] if isinstance(each, Class)]
            complete = Foreign("?") not in ancestry
            return Callee(tuple(each for each in rest if by_base or _is_dataclass(each)), True) if complete else None
    return None


def run_by(world: World, own: Function, cls: Class) -> list[Function]:
    """The constructors that run when this one does. Nothing, if it calls one that cannot be placed."""
    classes, run = world.classes(cls), [own]
    if _CALLS_SAVED.search(outline.code_only(own.body)):
        return []
    for constructor in run:
        home = next((each for each in classes if constructor in each.methods), cls)
        for after, named in _CALLS_ANOTHER.findall(outline.code_only(constructor.body)):
            start = world.cls(terms.step(constructor.module, named or after)) if named or after else home
            if start in classes:
                searched = world.classes(start) if named else classes[classes.index(start) + 1 :]
                run += [called for called in [world.method(searched, "__init__")] if called and called not in run]
            elif named != "Module":
                return []
    return run


def _is_dataclass(cls: Class) -> bool:
    # vLLM's own `@config` makes a pydantic dataclass.
    return any(name.endswith("dataclass") or name == "config" for name in cls.decorators)


def is_frozen(cls: Class) -> bool:
    return "frozen=True" in cls.text and _has_option(cls, "frozen=True")


def is_immutable(cls: Class) -> bool:
    return is_frozen(cls) or _is_named_tuple(cls)


def tuple_fields(world: World, cls: Class) -> list[str]:
    """Nothing, unless it is a `NamedTuple`."""
    return next((list(_fields(each)) for each in world.classes(cls) if _is_named_tuple(each)), [])


def _is_named_tuple(cls: Class) -> bool:
    return "NamedTuple" in map(terms.leaf, cls.bases)


def _has_option(cls: Class, option: str) -> bool:
    options = [*getattr(cls.header, "keywords", ())]
    options += [keyword for each in cls.header.decorator_list for keyword in getattr(each, "keywords", ())]
    return option in map(ast.unparse, options)


@functools.lru_cache(maxsize=4096)
def _fields(cls: Class) -> dict[str, Parameter | None]:
    """None for a field that the constructor does not take."""
    keyword_only = _has_option(cls, "kw_only=True")
    fields: dict[str, Parameter | None] = {}
    for node in (node for statement in cls.statements for node in statement.nodes):
        if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            annotation = ast.unparse(node.annotation)
            if annotation.endswith("KW_ONLY"):
                keyword_only = True
            elif "ClassVar" not in annotation:
                fields[node.target.id] = _field(node.target.id, annotation, node.value, keyword_only)
    return fields


def _field(name: str, annotation: str, value: ast.expr | None, keyword_only: bool) -> Parameter | None:
    default = ast.unparse(value) if value else None
    if isinstance(value, ast.Call) and ast.unparse(value.func).rpartition(".")[2] in ("field", "Field"):
        options = {keyword.arg: ast.unparse(keyword.value) for keyword in value.keywords}
        if options.get("init") == "False":
            return None
        keyword_only = keyword_only or options.get("kw_only") == "True"
        factory = options.get("default_factory")
        default = ast.unparse(value.args[0]) if value.args else options.get("default", factory and f"{factory}()")
    return Parameter(name, Passing.KEYWORD if keyword_only else Passing.EITHER, annotation, default)
