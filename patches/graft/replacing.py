"""`replace`: the replacement itself takes the name, so a call costs nothing more."""

import sys
from functools import lru_cache, reduce
from types import FunctionType
from typing import Any

from graft import triton_kernels
from graft.errors import Refusal
from graft.functions import context_manager_like
from graft.signatures import require_fit, require_same_async, signature_of
from graft.targets import Target, named, stored


def replaced(original: Any, replacement: Any, target: Target, *, method: bool) -> Any:
    """`replacement`, checked against `original` and made to answer as that does."""
    if not triton_kernels.is_code(replacement):
        raise Refusal(f"the original is callable, and the replacement, of type {type(replacement).__name__}, is not")
    require_same_async(original, replacement, role="replacement")
    require_fit(signature_of(original), signature_of(replacement), role="replacement", method=method)
    if not isinstance(replacement, FunctionType | type):
        return replacement
    if triton_kernels.is_kernel(original):
        from graft.proxies import Wrapped

        launch = triton_kernels.without_options(replacement, original)
        return Wrapped(original, lambda _, /, *args, **kwargs: launch(*args, **kwargs), target)
    if hasattr(original, "cache_parameters"):
        return named(lru_cache(**original.cache_parameters())(replacement), target)
    if manager := context_manager_like(original, replacement):
        return named(manager, target)
    # Pickle goes by name. What has none that leads to it (a lambda, a local class) is given the target's.
    home = reduce(stored, replacement.__qualname__.split("."), sys.modules.get(replacement.__module__))
    return replacement if home is replacement else named(replacement, target)
