"""Keep pydantic in step. It compiles validators and field types into a class's schema, and into each that embeds it."""

import operator
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from itertools import chain, compress
from types import GenericAlias, UnionType
from typing import Any

from graft.aliases import namespaces
from graft.descriptors import undress

_NODES = {dict, list, tuple}
_DECORATORS = (
    *("field_validators", "model_validators", "validators", "root_validators"),
    *("field_serializers", "model_serializers", "computed_fields"),
)


def refresh(methods: Iterable[tuple[type, str]], classes: Mapping[int, type], modules: Iterable[str] | None) -> None:
    """Rebuild what compiled in one of these methods, or a class whose `id` maps to its successor.

    `modules`, if given, are the only ones that can have done so.
    """
    if "pydantic" not in sys.modules:
        return
    stale = {cls for owner, name in methods for cls in _family(owner) if _rebind_decorators(cls, name)}
    if not stale and not classes:
        return
    known = _family(object) if modules is None else _classes_in(modules)
    models = [cls for cls in known if "__pydantic_fields__" in vars(cls) or "__dataclass_fields__" in vars(cls)]
    stale |= {cls for cls in models if classes and _retype_fields(cls, classes)}
    embedded = {cls: set(_embedded(vars(cls).get("__pydantic_core_schema__"))) for cls in models if stale}
    # A rebuild reuses the schemas of the classes inside, so those go first.
    for cls in sorted(embedded, key=lambda cls: len(embedded[cls])):
        half_rebuilt = "__pydantic_fields__" in vars(cls) and "__pydantic_core_schema__" not in vars(cls)
        if embedded[cls] & stale or (half_rebuilt and cls in stale):  # the latter after a patch that pydantic refused
            _rebuild(cls)


def _family(root: type) -> list[type]:
    family, seen = [root], set[int]()
    for parent in family:
        children: list[type] = type.__subclasses__(parent)
        family += (child for child in children if id(child) not in seen)
        seen.update(map(id, children))
    return family


def _classes_in(modules: Iterable[str]) -> list[type]:
    values = list(chain.from_iterable(map(dict.values, namespaces(modules))))
    kinds = list(map(type, values))
    metaclasses = {kind for kind in set(kinds) if issubclass(kind, type)}
    return list({id(cls): cls for cls in compress(values, map(metaclasses.__contains__, kinds))}.values())


def _rebind_decorators(cls: type, name: str) -> bool:
    tables = [getattr(vars(cls).get("__pydantic_decorators__"), kind, {}) for kind in _DECORATORS]
    decorators = [table[name] for table in tables if name in table]
    for decorator in decorators:
        function = undress(getattr(cls, name))[0]
        decorator.func = decorator.shim(function) if decorator.shim else function
    return bool(decorators)


def _retype_fields(cls: type, successors: Mapping[int, type]) -> bool:
    plain = vars(cls).get("__dataclass_fields__")
    plain = list(plain.values()) if isinstance(plain, dict) else []
    compiled = vars(cls).get("__pydantic_fields__")
    compiled = list(compiled.values()) if isinstance(compiled, dict) else []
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
    if all(map(operator.is_, old, new)):
        return annotation
    if isinstance(annotation, UnionType):
        return reduce(operator.or_, new)
    if isinstance(annotation, GenericAlias):
        return GenericAlias(annotation.__origin__, new)  # type: ignore[arg-type]
    return annotation.copy_with(new)


def _embedded(schema: object) -> Iterator[type]:
    pending: list[Any] = [schema] if type(schema) is dict else []
    seen = set()
    for node in pending:
        if id(node) not in seen:
            seen.add(id(node))
            pending += [item for item in (node.values() if type(node) is dict else node) if type(item) in _NODES]
            if type(node) is dict and isinstance(node.get("cls"), type):
                yield node["cls"]


def _rebuild(cls: Any) -> None:
    from pydantic.dataclasses import is_pydantic_dataclass, rebuild_dataclass

    if is_pydantic_dataclass(cls):
        rebuild_dataclass(cls, force=True)
    else:
        cls.model_rebuild(force=True)
