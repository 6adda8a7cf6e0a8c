"""Take the function out of a staticmethod, classmethod or property, and put another in its place."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

Dress = Callable[[Any], Any]


def undress(value: Any) -> tuple[Any, Dress]:
    """The function inside `value`, and what makes the same kind of attribute from another function."""
    kind = type(value)
    if issubclass(kind, staticmethod | classmethod):
        return value.__func__, kind
    if issubclass(kind, property):
        return value.fget, value.getter
    if issubclass(kind, cached_property):

        def dress(function: Any) -> Any:
            cached = kind(function)
            cached.attrname = value.attrname
            return cached

        return value.func, dress
    return value, lambda function: function


def is_property(value: object) -> bool:
    return issubclass(type(value), property | cached_property)
