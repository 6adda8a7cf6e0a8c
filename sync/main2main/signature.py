"""The parameters of a function, or the fields of a dataclass, as the source spells them."""

import ast
from dataclasses import dataclass
from enum import Enum, auto


class Passing(Enum):
    POSITION = auto()
    EITHER = auto()
    STAR = auto()
    KEYWORD = auto()
    DOUBLE_STAR = auto()


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    passing: Passing = Passing.EITHER
    annotation: str | None = None
    default: str | None = None

    @property
    def variadic(self) -> bool:
        return self.passing in (Passing.STAR, Passing.DOUBLE_STAR)

    @property
    def required(self) -> bool:
        return self.default is None and not self.variadic

    def __str__(self) -> str:
        stars = {Passing.STAR: "*", Passing.DOUBLE_STAR: "**"}.get(self.passing, "")
        return stars + self.name + ("" if self.default is None else f"={self.default}")


@dataclass(frozen=True, slots=True)
class Signature:
    parameters: tuple[Parameter, ...]

    @classmethod
    def of(cls, arguments: ast.arguments) -> Signature:
        def parameter(node: ast.arg, passing: Passing, default: ast.expr | None = None) -> Parameter:
            annotation = ast.unparse(node.annotation) if node.annotation else None
            return Parameter(node.arg, passing, annotation, ast.unparse(default) if default else None)

        positional = [(node, Passing.POSITION) for node in arguments.posonlyargs]
        positional += [(node, Passing.EITHER) for node in arguments.args]
        defaults = [None] * (len(positional) - len(arguments.defaults)) + list(arguments.defaults)
        found = [parameter(*pair, default) for pair, default in zip(positional, defaults, strict=True)]
        if arguments.vararg:
            found.append(parameter(arguments.vararg, Passing.STAR))
        for node, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
            found.append(parameter(node, Passing.KEYWORD, default))
        if arguments.kwarg:
            found.append(parameter(arguments.kwarg, Passing.DOUBLE_STAR))
        return cls(tuple(found))

    @property
    def positional(self) -> list[Parameter]:
        return [each for each in self.parameters if each.passing in (Passing.POSITION, Passing.EITHER)]

    @property
    def names(self) -> list[str]:
        """Every parameter but `*args` and `**kwargs`."""
        return [each.name for each in self.parameters if not each.variadic]

    def get(self, name: str) -> Parameter | None:
        return next((each for each in self.parameters if each.name == name and not each.variadic), None)

    def takes(self, passing: Passing) -> bool:
        return any(each.passing is passing for each in self.parameters)

    def bound(self) -> Signature:
        """Without `self` or `cls`."""
        return Signature(self.parameters[1:]) if self.positional else self

    def with_self(self) -> Signature:
        return Signature((Parameter("self"), *self.parameters))

    def without_self(self) -> Signature:
        """For when it is not known whether this is a method."""
        return self.bound() if self.names[:1] in (["self"], ["cls"]) else self

    def __str__(self) -> str:
        words = [str(each) for each in self.parameters]
        if self.takes(Passing.KEYWORD) and not self.takes(Passing.STAR):
            words.insert(len(self.positional), "*")
        return f"({', '.join(words)})"
