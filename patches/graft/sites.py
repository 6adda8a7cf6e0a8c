"""A patched name: its original, the patches on it from every registry, and the value that they add up to."""

import inspect
import sys
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from graft import triton_kernels
from graft.descriptors import binds, is_property, unpack
from graft.editing import edited
from graft.errors import Refusal
from graft.functions import duplicate
from graft.patch import Action, Patch
from graft.replacing import replaced
from graft.signatures import signature_of
from graft.targets import MISSING, Target, package_of, stored
from graft.wrapping import wrapped

_SPARE = "_unpatched"
_editors: dict[FunctionType, Site] = {}
"""Which site has changed a function's code. Another, by another name for it, could not undo its own edit alone."""


class Site:
    def __init__(self, target: Target, owner: Any, value: Any) -> None:
        self.target, self.owner, self.name = target, owner, target.name
        if isinstance(owner, type) and _is_field(owner, self.name):
            raise Refusal("the default of a field is compiled into the class; wrap __post_init__ or __init__ instead")
        self.inherited = self.name not in getattr(owner, "__dict__", (self.name,))
        self.in_class = isinstance(owner, type)
        self.in_module = isinstance(owner, ModuleType)
        self.is_definition = is_definition(target, owner, value)
        self.original = self.current = value
        self.patches: dict[Patch, Any] = {}
        """Each patch with its payload, loaded."""
        self.exported = value
        """The value that other modules have imported."""
        self.bystanders: set[tuple[str, str]] = set()
        """Globals that held the replacement before it was one, and are no aliases of the target."""
        self._edited: tuple[FunctionType, Any] | None = None

    @property
    def intact(self) -> bool:
        return stored(self.owner, self.name) is self.current

    def rebuild(self) -> None:
        """Make the name hold what `patches` add up to: edits or one replacement, then wrappers, the first innermost."""
        patches = sorted(self.patches, key=lambda patch: patch.order)
        self._refuse_conflict(patches)
        if self._edited:
            self._set_code(*self._edited)
            del _editors[self._edited[0]]
            self._edited = None
        base = self._base()
        value = self._compose(base, patches) if patches else base
        if self.intact and value is not self.current:
            if patches or not self.inherited:
                setattr(self.owner, self.name, value)
            elif self.name in vars(self.owner):
                delattr(self.owner, self.name)
        self.current = value

    def keep_original_picklable(self) -> None:
        """Pickle goes by name, so an original that has lost its own needs another, for whoever still holds it."""
        if not (self.is_definition and isinstance(self.original, FunctionType | type)):
            return
        original: Any = self.original
        displaced = self.current is not original
        home, name = vars(sys.modules.get(original.__module__, self.owner)), original.__qualname__
        if not displaced and name.endswith(_SPARE) and home.get(name, MISSING) is original:
            del home[name]
            original.__qualname__ = name.removesuffix(_SPARE)
        elif displaced and home.get(name) is self.current:
            with suppress(TypeError):  # a class written in C
                original.__qualname__ = name + _SPARE
                home[name + _SPARE] = original

    def _refuse_conflict(self, patches: list[Patch]) -> None:
        rivals = [patch for patch in patches if patch.action is not Action.WRAP]
        replacement = next((patch for patch in rivals if patch.action is Action.REPLACE), None)
        if replacement and len(rivals) > 1:
            other = next(patch for patch in rivals if patch is not replacement)
            raise Refusal(
                f"the replace at {replacement.declared} conflicts with the {other.action} at {other.declared}"
            )

    def _base(self) -> Any:
        if not self.inherited:
            return self.original
        if self.in_class:  # looked up each time, for the parent may have been patched since
            values = (vars(parent).get(self.name, MISSING) for parent in self.owner.__mro__[1:])
            return next((value for value in values if value is not MISSING), self.original)
        if is_property(self.original):
            raise Refusal("a property belongs to the class; name that, not an instance")
        return self.original.__get__(self.owner, type(self.owner)) if binds(self.original) else self.original

    def _compose(self, base: Any, patches: list[Patch]) -> Any:
        def payloads(action: Action) -> list[Any]:
            return [self.patches[patch] for patch in patches if patch.action is action]

        inner, repack = unpack(base)
        is_code = triton_kernels.is_code(inner)
        method = self.in_class and binds(base) and not isinstance(base, staticmethod)
        value = self._edit(inner, edits) if (edits := payloads(Action.EDIT)) else inner
        for given in payloads(Action.REPLACE):
            value, own_repack = unpack(given)
            if not is_code or (is_property(base) and (is_property(given) or not triton_kernels.is_code(given))):
                repack = own_repack  # a property may bring its own setter, or give way to a constant
            else:
                value = replaced(inner, value, self.target, method=method)
            if method and is_code and inner is base and not binds(value):
                raise Refusal(f"a {type(value).__name__} would not be passed `self`; replace a method by a function")
        for wrapper, _ in map(unpack, payloads(Action.WRAP)):
            value = wrapped(value, wrapper, self.target, unpatched=inner, method=method)
        if value is inner:
            return base
        if self.in_class and is_code and not binds(base) and type(value) is FunctionType:
            return staticmethod(value)  # the original took no `self`
        return repack(value)

    def _edit(self, value: Any, edits: list[Any]) -> Any:
        is_kernel = triton_kernels.is_kernel(value)
        function = triton_kernels.body(value) if is_kernel else inspect.unwrap(value)
        if type(function) is not FunctionType:
            raise Refusal(f"only a function written in Python can be edited, not a {type(function).__name__}")
        code = edited(function, edits)
        if not self.inherited and not is_kernel:
            if (other := _editors.setdefault(function, self)) is not self:
                place = next(patch.declared for patch in other.patches if patch.action is Action.EDIT)
                raise Refusal(f"the edit at {place} changes the same function as {other.target}; use that name")
            # In place, so that the edit also reaches the function inside decorators, tables and registered operators.
            self._edited = function, function.__code__
            self._set_code(function, code)
            return value
        twin = duplicate(function)
        twin.__code__ = code
        if is_kernel:
            return triton_kernels.with_body(value, twin)
        if function is not value:
            raise Refusal(f"it is inherited and decorated; edit {function.__module__}:{function.__qualname__} instead")
        return twin

    def _set_code(self, function: FunctionType, code: Any) -> None:
        function.__code__ = code
        getattr(unpack(self.original)[0], "cache_clear", lambda: None)()


def _is_field(owner: type, name: str) -> bool:
    return name in getattr(owner, "__dataclass_fields__", ()) and name in getattr(signature_of(owner), "parameters", ())


def is_definition(target: Target, owner: Any, value: Any) -> bool:
    """Whether the target stands for a function or class of its own package, and so for every global that holds it.

    The alternative is a constant, or something borrowed (`from time import sleep`), where it stands for one name.
    """
    if not isinstance(owner, ModuleType) or not triton_kernels.is_code(value):
        return False
    home = getattr(triton_kernels.body(value), "__module__", None)
    return package_of(home).lstrip("_") == package_of(target.module).lstrip("_")
