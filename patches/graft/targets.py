"""Names of the form `module:qualified.name`, and what they lead to."""

import inspect
import sys
from dataclasses import dataclass
from operator import attrgetter
from types import ModuleType
from typing import Any, Self

from graft import imports
from graft.errors import Refusal
from graft.signatures import annotations_of, signature_of

MISSING: Any = object()


@dataclass(frozen=True)
class Target:
    module: str
    qualname: str

    @classmethod
    def parse(cls, text: str) -> Self:
        module, _, qualname = str(text).partition(":")
        if not all(part.isidentifier() for part in (*module.split("."), *qualname.split("."))):
            raise Refusal(f"{text!r} is not of the form 'module:qualified.name'")
        return cls(module, qualname)

    def __str__(self) -> str:
        return f"{self.module}:{self.qualname}"

    @property
    def name(self) -> str:
        return self.qualname.rpartition(".")[2]

    def load(self) -> Any:
        """Import the module and fetch the name, as any other code would."""
        return attrgetter(self.qualname)(imports.load(self.module))

    def locate(self) -> tuple[Any, Any]:
        """The object that holds the name, and what it stores there. Imports nothing and wakes nothing."""
        owner, value, path = None, sys.modules[self.module], self.module
        for name in self.qualname.split("."):
            owner, value = value, stored(value, name)
            if value is MISSING:
                raise Refusal(_absence(owner, path, name))
            path += f".{name}"
        return owner, value


def stored(owner: Any, name: str) -> Any:
    """An attribute as it lies in a namespace: a staticmethod is still one, and no `__getattr__` has run."""
    if type(owner) is ModuleType:
        return vars(owner).get(name, MISSING)
    return inspect.getattr_static(owner, name, MISSING)


def named(value: Any, target: Target) -> Any:
    """Give a function or class the target's name, which is how `pickle` finds it."""
    value.__module__, value.__qualname__, value.__name__ = target.module, target.qualname, target.name
    return value


def package_of(module: object) -> str:
    return str(module).partition(".")[0]


def has(target: str, param: str | None = None) -> bool:
    """Whether `module:qualified.name`, or a bare `module`, exists; with `param`, whether it takes that parameter.

    Imports the module. One that exists but fails to import raises, since that is no answer.
    """
    module, _, qualname = target.partition(":")
    try:
        Target.parse(target if qualname else f"{target}:_")
    except Refusal:
        raise ValueError(f"{target!r} is not of the form 'module:qualified.name'") from None
    try:
        value: Any = imports.load(module)
    except ModuleNotFoundError as error:
        if f"{module}.".startswith(f"{error.name}."):
            return False
        raise
    names = qualname.split(".") if qualname else []
    for depth, name in enumerate(names, 1):
        owner, value = value, getattr(value, name, MISSING)
        if value is MISSING:
            if depth == 1 and imports.unfinished(module):
                raise ImportError(f"cannot tell yet whether {target} exists: {module} is half imported", name=module)
            is_field = any(name in annotations_of(cls) for cls in getattr(owner, "__mro__", ()))
            return is_field and depth == len(names) and param is None
    return param is None or param in getattr(signature_of(value), "parameters", ())


def _absence(owner: Any, path: str, name: str) -> str:
    from difflib import get_close_matches

    is_module = isinstance(owner, ModuleType)
    cause = f"{path} has no {name!r}"
    if nearest := get_close_matches(name, list(vars(owner)) if is_module else dir(owner), n=1):
        cause += f"; did you mean {nearest[0]!r}?"
    if is_module and "__getattr__" in vars(owner):
        cause += " (if the module's __getattr__ supplies it, name the module that defines it)"
    return cause
