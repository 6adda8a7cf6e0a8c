"""Triton kernels, which are launched as `kernel[grid](...)`. Told by their shape, so Triton is never imported."""

import copy
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any


def is_kernel(value: object) -> bool:
    return not isinstance(value, type) and hasattr(type(value), "__getitem__") and hasattr(value, "fn")


def is_code(value: object) -> bool:
    """Whether it can be called or launched. A kernel under `autotune` can only be launched."""
    return callable(value) or is_kernel(value)


def body(kernel: Any) -> Any:
    """The Python function under `jit`, `autotune` and `heuristics`."""
    return body(kernel.fn) if is_kernel(kernel) else kernel


def launch_signature(kernel: Any) -> inspect.Signature:
    """The parameters that a launch passes: those of the body, less the ones that a tuner or a heuristic fills in."""
    filled: set[str] = set()
    while is_kernel(kernel):
        filled.update(getattr(kernel, "values", ()), *(config.kwargs for config in getattr(kernel, "configs", ())))
        kernel = kernel.fn
    signature = inspect.signature(kernel)
    return signature.replace(parameters=[p for p in signature.parameters.values() if p.name not in filled])


def without_options(function: Callable[..., Any], kernel: Any) -> Callable[..., Any]:
    """`function` as a launch of `kernel`: options for the compiler, such as `num_warps`, mean nothing to it."""
    parameters = inspect.signature(body(kernel)).parameters
    return lambda *args, **kwargs: function(*args, **{k: v for k, v in kwargs.items() if k in parameters})


def with_body(kernel: Any, function: FunctionType) -> Any:
    """A new kernel like `kernel`, compiled from `function`."""
    if is_kernel(kernel.fn):
        outer = copy.copy(kernel)
        outer.fn = with_body(kernel.fn, function)
        return outer
    options = inspect.signature(type(kernel)).parameters.keys() & vars(kernel).keys() - {"fn", "repr", "kwargs"}
    return type(kernel)(function, **{option: getattr(kernel, option) for option in options})
