"""Stand-ins for callables that are not plain functions. They keep the attributes and the class of the original."""

from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Any

from wrapt import BaseObjectProxy

from graft import pytorch
from graft.descriptors import binds
from graft.targets import Target
from graft.triton_kernels import is_kernel


class Wrapped(BaseObjectProxy):  # type: ignore[type-arg]  # generic only in its stubs
    """Sends `original(...)` and `original[grid](...)` through a wrapper."""

    def __init__(self, original: Any, wrapper: Callable[..., Any], target: Target) -> None:
        super().__init__(original)
        self._self_wrapper, self._self_target = wrapper, target

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        # Taken for the original's class, the proxy would be compiled as the original, and the wrapper left out.
        return type(self) if pytorch.is_tracing() else self.__wrapped__.__class__

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._self_wrapper(self.__wrapped__, *args, **kwargs)

    def __getitem__(self, grid: Any) -> Any:
        launch = self.__wrapped__[grid]
        return partial(self._self_wrapper, launch) if is_kernel(self.__wrapped__) else launch

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return MethodType(self, instance) if instance is not None and binds(self.__wrapped__) else self

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._self_target.load, ()
