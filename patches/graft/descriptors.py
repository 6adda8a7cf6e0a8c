"""Take the function out of a staticmethod, classmethod or property, and put another in its place."""

from collections.abc import Callable
from functools import cached_property
from types import MethodType
from typing import Any

type Repack = Callable[[Any], Any]


def unpack(value: Any) -> tuple[Any, Repack]:
    """The function inside `value`, and what makes the same kind of attribute from another function."""
    kind = type(value)
    if issubclass(kind, staticmethod | classmethod):
        return value.__func__, kind
    if issubclass(kind, property):
        return value.fget, value.getter
    if issubclass(kind, cached_property):

        def repack(function: Any) -> Any:
            cached = kind(function)
            cached.attrname = value.attrname
            return cached

        return value.func, repack
    return value, lambda function: function


def binds(value: object) -> bool:
    """Whether, as an attribute of a class, it is told which instance it was reached through."""
    # A bound method has a `__get__`, which gives the method itself.
    return not isinstance(value, MethodType) and hasattr(value.__class__, "__get__")


def is_property(value: object) -> bool:
    return issubclass(type(value), property | cached_property)
