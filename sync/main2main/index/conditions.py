"""Tests whose outcome depends on upstream's revision, and how to recognise them in source."""

import ast
import functools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from main2main.index import limits, terms
from main2main.index.terms import Term
from main2main.upstream import PACKAGE


@dataclass(frozen=True, slots=True)
class Fixed:
    """None stands for a test that upstream does not decide."""

    value: bool | None


@dataclass(frozen=True, slots=True)
class TypeChecking:
    pass


@dataclass(frozen=True, slots=True)
class IsRelease:
    """Exactly this release: false on every commit between releases."""

    version: str


@dataclass(frozen=True, slots=True)
class InVersions:
    specifier: str


@dataclass(frozen=True, slots=True)
class Has:
    term: Term


@dataclass(frozen=True, slots=True)
class Takes:
    callee: Term
    parameter: str


@dataclass(frozen=True, slots=True)
class Flag:
    """A module's constant, or the result of a function without arguments, that may stand for another condition."""

    term: Term


@dataclass(frozen=True, slots=True)
class Tried:
    """Inside a `try` statement, body or handler, that tries one form of an API and falls back on this error."""

    error: str


@dataclass(frozen=True, slots=True)
class Not:
    condition: Condition


@dataclass(frozen=True, slots=True)
class All:
    conditions: tuple[Condition, ...]


Condition = Fixed | TypeChecking | IsRelease | InVersions | Has | Takes | Flag | Tried | Not | All
type Guard = tuple[Condition, ...]
"""What must hold for a line to run."""

UNDECIDED = Fixed(None)

_OPERATORS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_HELPERS = {
    r"at_least|_ge$|_gte$|or_newer|or_later": ">=",
    r"at_most|_le$|_lte$": "<=",
    r"_lt$|below|before|older|less": "<",
    r"_gt$|above|after|newer|greater": ">",
}
_VERSIONS = tuple(
    f"{module}.__version{form}__" for module in (PACKAGE, f"{PACKAGE}.version") for form in ("", "_tuple")
)


def negated(condition: Condition) -> Condition:
    if isinstance(condition, Not):
        return condition.condition
    return UNDECIDED if condition == UNDECIDED else Not(condition)


def parts(guard: Guard) -> Iterator[Condition]:
    """Every simple test in a guard, whatever its sign."""
    for condition in guard:
        match condition:
            case Not(inner):
                yield from parts((inner,))
            case All(inner_ones):
                yield from parts(inner_ones)
            case _:
                yield condition


def required(guard: Guard) -> Iterator[Condition]:
    """The tests that must each be true."""
    for condition in guard:
        match condition:
            case All(inner_ones):
                yield from required(inner_ones)
            case _:
                yield condition


def in_versions(specifier: str) -> Condition:
    try:
        return InVersions(str(SpecifierSet(specifier)))
    except InvalidSpecifier:
        return UNDECIDED


@dataclass(frozen=True, slots=True)
class Recogniser:
    term: Callable[[ast.expr], Term]
    flags: Mapping[str, Condition]
    """Local variables that hold a condition."""

    def read(self, test: ast.expr) -> Condition:
        match test:
            case ast.Name(name) if name in self.flags:
                return self.flags[name]
            case ast.Name() | ast.Attribute():
                return self._flag(self.term(test))
            case ast.UnaryOp(ast.Not(), operand):
                return negated(self.read(operand))
            case ast.BoolOp(operator, values):
                operands = tuple(map(self.read, values))
                # Flags that each use the last one twice would double the size of a condition at every line.
                if all(operand == UNDECIDED for operand in operands) or len([*parts(operands)]) > limits.TESTS:
                    return UNDECIDED
                return All(operands) if isinstance(operator, ast.And) else Not(All(tuple(map(negated, operands))))
            case ast.Compare(left, [operator], [right]):
                return self._comparison(left, operator, right)
            case ast.Call():
                return self._call(test)
        return UNDECIDED

    def _flag(self, term: Term) -> Condition:
        if terms.leaf(term) == "TYPE_CHECKING":
            return TypeChecking()
        return Flag(term) if terms.is_static(term) and not terms.is_upstream(term) else UNDECIDED

    def _comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Condition:
        match left, operator, right:
            case _, ast.Is() | ast.IsNot(), ast.Constant(None):
                present = self.read(left)
                return present if isinstance(operator, ast.IsNot) else negated(present)
            case ast.Constant(str(name)), ast.In() | ast.NotIn(), _:
                inside = self._membership(name, right)
                return inside if isinstance(operator, ast.In) else negated(inside)
        if type(operator) in _OPERATORS and self._is_version(left) and (version := _version_literal(right)):
            if isinstance(operator, ast.Eq | ast.NotEq):
                return IsRelease(version) if isinstance(operator, ast.Eq) else Not(IsRelease(version))
            return in_versions(_OPERATORS[type(operator)] + version)
        return UNDECIDED

    def _membership(self, name: str, container: ast.expr) -> Condition:
        match container:
            case ast.Attribute(ast.Call(function, [callee]), "parameters") if _name(function) == "signature":
                return Takes(self.term(callee), name)
            case ast.Attribute(callee, "__dataclass_fields__" | "_fields"):
                return Takes(self.term(callee), name)
        return UNDECIDED

    def _is_version(self, node: ast.expr) -> bool:
        match node:
            case ast.Call(function, [ast.Constant(distribution)]):
                return _name(function) == "version" and distribution == PACKAGE
            case ast.Call(function, [inner]):
                return _name(function) in ("Version", "parse", "parse_version") and self._is_version(inner)
        return self.term(node).replace("/", ".").endswith(_VERSIONS)

    def _call(self, call: ast.Call) -> Condition:
        name = _name(call.func)
        match name, call.args:
            case "hasattr", [owner, ast.Constant(str(attribute))]:
                return Has(terms.spelt(self.term(owner) or "?", attribute))
            case "getattr", [owner, ast.Constant(str(attribute)), ast.Constant(None | False)]:
                return All((Has(terms.spelt(self.term(owner) or "?", attribute)), UNDECIDED))
            case "find_spec", [ast.Constant(str(module))]:
                return Has(terms.of_module(module))
            case "has", [ast.Constant(str(target)), *rest] if target.startswith(f"{PACKAGE}."):
                module, _, qualified = target.partition(":")
                term = functools.reduce(terms.spelt, qualified.split(".") if qualified else (), terms.of_module(module))
                match [*rest, *(keyword.value for keyword in call.keywords)]:
                    case [ast.Constant(str(parameter))]:
                        return All((Has(term), Takes(term, parameter)))
                return Has(term)
            case _, [ast.Constant(str(version))] if PACKAGE in name and "version" in name:
                for pattern, operator in _HELPERS.items():
                    if re.search(pattern, name):
                        return in_versions(operator + version)
                return IsRelease(version) if re.search(r"(^|_)(is|eq|equals?)(_|$)", name) else UNDECIDED
            case _, [] if not call.keywords:
                return self._flag(self.term(call.func))
        return UNDECIDED


def may_be_probe(call: ast.Call) -> bool:
    """Most calls are plainly not: a probe takes nothing, or a string."""
    return not call.keywords if not call.args else any(type(each) is ast.Constant for each in call.args[:2])


def _name(function: ast.expr) -> str:
    return getattr(function, "attr", None) or getattr(function, "id", "")


def _version_literal(node: ast.expr) -> str | None:
    match node:
        case ast.Constant(str(version)) | ast.Call(args=[ast.Constant(str(version))]):
            return version
        case ast.Tuple(numbers) if all(isinstance(number, ast.Constant) for number in numbers):
            return ".".join(map(ast.unparse, numbers))
    return None
