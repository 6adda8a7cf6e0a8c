"""Keep pydantic in step. It compiles validators and field types into a class's schema, and into each that embeds it."""

import copy
import operator
import sys
from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import chain, compress
from types import GenericAlias, UnionType
from typing import Any

from graft.aliases import namespaces
from graft.descriptors import unpack

_SCHEMA = "__pydantic_core_schema__"
_DECORATORS = (
    *("field_validators", "model_validators", "validators", "root_validators"),
    *("field_serializers", "model_serializers"),
)
_NODES = {dict, list, tuple}
_DATA = {"metadata", "config", "default", "expected", "members"}
"""The keys of a schema that hold no further schema."""

type Swaps = dict[Any, list[tuple[object, object]]]
"""The classes that have changed, each with the old and the new function of the validators that did."""


def refresh(methods: Iterable[tuple[type, str]], classes: Mapping[int, type], since: str | None) -> None:
    """Compile again whatever holds one of these methods, or a class whose `id` maps to its successor.

    With `since`, only that module and those that it has imported can have embedded either.
    """
    if "pydantic" not in sys.modules:
        return
    swaps: Swaps = {}
    for owner, name in methods:
        for cls in _family(owner):
            if swapped := _rebind_decorators(cls, name):
                swaps.setdefault(cls, []).extend(swapped)
    if not swaps and not classes:
        return
    known = _family(object) if since is None else _classes_in(namespaces(since))
    if swaps:
        _compile(_swap(known, swaps), generate=False)
    if classes and (retyped := [cls for cls in known if _retype_fields(cls, classes)]):
        _compile(_swap(known, {cls: [] for cls in retyped}), generate=True)


def _family(root: type) -> list[type]:
    family, seen = [root], set[int]()
    for parent in family:
        children: list[type] = type.__subclasses__(parent)
        for child in children:
            if id(child) not in seen:
                seen.add(id(child))
                family.append(child)
    return family


def _classes_in(modules: list[dict[str, Any]]) -> list[type]:
    values = list(chain.from_iterable(map(dict.values, modules)))
    kinds = list(map(type, values))  # `isinstance` would ask each value for its `__class__`, and wake a lazy one
    metaclasses = {kind for kind in set(kinds) if issubclass(kind, type)}
    return list(compress(values, map(metaclasses.__contains__, kinds)))


def _rebind_decorators(cls: type, name: str) -> list[tuple[object, object]]:
    decorators, swapped = vars(cls).get("__pydantic_decorators__"), []
    for kind in _DECORATORS if decorators else ():
        if decorator := getattr(decorators, kind).get(name):
            old, new = decorator.func, unpack(getattr(cls, name))[0]
            decorator.func = decorator.shim(new) if decorator.shim else new
            swapped.append((old, decorator.func))
    return swapped


def _swap(known: list[type], swaps: Swaps) -> list[Any]:
    """Put the new functions into every schema, and return the classes that are or embed one that has changed."""
    stale: dict[int, bool] = {}

    def visit(node: Any, owner: object) -> bool:
        stale[id(node)] = found = False
        is_schema = type(node) is dict and type(node.get("type")) is str  # the others are tables, with any keys
        if is_schema and "ref" in node:
            owner = _class_of(node)
            found = owner in swaps
        if is_schema and "function" in node:  # by owner, as one function may serve several classes
            old = node["function"]
            node["function"] = next((after for before, after in swaps.get(owner, ()) if before is old), old)
        for key, child in node.items() if type(node) is dict else enumerate(node):
            if type(child) in _NODES and not (is_schema and key in _DATA):
                # A class shares most of its nodes with those that it embeds.
                found |= stale[id(child)] if id(child) in stale else visit(child, owner)
        stale[id(node)] = found
        return found

    models = {id(cls): cls for cls in (*known, *swaps) if _SCHEMA in cls.__dict__}
    return [cls for cls in models.values() if type(vars(cls)[_SCHEMA]) is dict and visit(vars(cls)[_SCHEMA], None)]


def _class_of(node: Any) -> object:
    """The class that a named schema describes, under its validators."""
    while "cls" not in node and "schema" in node:
        node = node["schema"]
    return node.get("cls")


def _compile(models: list[Any], *, generate: bool) -> None:
    """Compile the schemas as they stand or, at ten times the cost, generate them from the fields first."""
    from pydantic.dataclasses import is_pydantic_dataclass, rebuild_dataclass
    from pydantic_core import SchemaValidator

    schemas = {cls: vars(cls)[_SCHEMA] for cls in models}
    for cls in models:  # or a class would reuse what is stale in those that it embeds
        cls.__pydantic_complete__ = False
        if generate:
            delattr(cls, _SCHEMA)
    try:
        for cls in models:
            # pydantic's plugins wrap the validator, and theirs is not compiled anew by a copy.
            if not generate and type(cls.__pydantic_validator__) is SchemaValidator:
                cls.__pydantic_validator__ = copy.copy(cls.__pydantic_validator__)
                cls.__pydantic_serializer__ = copy.copy(cls.__pydantic_serializer__)
                cls.__pydantic_complete__ = True
            elif is_pydantic_dataclass(cls):
                init = cls.__init__  # which may be patched, and which the rebuild overwrites
                try:
                    rebuild_dataclass(cls, force=True)
                finally:
                    cls.__init__ = init  # type: ignore[method-assign]
            else:
                cls.model_rebuild(force=True)
    finally:
        for cls in models:  # if pydantic refused a patch, taking that off must find these classes again
            if type(vars(cls).get(_SCHEMA)) is not dict:
                setattr(cls, _SCHEMA, schemas[cls])


def _retype_fields(cls: type, successors: Mapping[int, type]) -> bool:
    tables = vars(cls).get("__dataclass_fields__"), vars(cls).get("__pydantic_fields__")
    if tables == (None, None):
        return False
    plain, compiled = (list(table.values()) if isinstance(table, dict) else [] for table in tables)
    # vLLM builds its flags from the dataclass's own fields, whose default may be a pydantic `Field`.
    declared = [field.default for field in plain if type(field.default).__name__ == "FieldInfo"]
    changed = False
    for field in (*plain, *compiled, *declared):
        for attribute in ("type", "annotation", "default_factory"):
            old = getattr(field, attribute, None)
            if (new := _substitute(old, successors)) is not old:
                setattr(field, attribute, new)
                # A dataclass's rebuild makes its fields anew, from what `Field(...)` was called with.
                if attribute in getattr(field, "_attributes_set", ()):
                    field._attributes_set[attribute] = new
                changed = True
    return changed


def _substitute(annotation: Any, successors: Mapping[int, type]) -> Any:
    if isinstance(annotation, type) or not isinstance(old := getattr(annotation, "__args__", None), tuple):
        return successors.get(id(annotation), annotation)
    new = tuple(_substitute(argument, successors) for argument in old)
    if all(map(operator.is_, old, new, strict=True)):
        return annotation
    if isinstance(annotation, UnionType):
        return reduce(operator.or_, new)
    if isinstance(annotation, GenericAlias):
        return GenericAlias(annotation.__origin__, new)  # type: ignore[arg-type]
    return annotation.copy_with(new)
