"""Where PyTorch would run a wrapper twice, or not at all. torch is never imported for it."""

import sys
import threading
from collections.abc import Callable
from types import FunctionType, MethodDescriptorType
from typing import Any


def is_tracing() -> bool:
    is_compiling = getattr(sys.modules.get("torch.compiler"), "is_compiling", None)
    return bool(is_compiling and is_compiling())


def forget_operators() -> None:
    """Make Dynamo look torch's functions up again.

    With a table from before the patch it would trace into a wrapper, and then call the original by its name, which
    now is the wrapper's: the patch would run twice.
    """
    if clear := getattr(sys.modules.get("torch._dynamo.trace_rules"), "clear_lru_cache", None):
        clear()


def redispatches(function: object) -> bool:
    """Whether, under a mode or a tensor subclass, this calls itself again by name, as `F.silu` and `Tensor.neg` do."""
    if isinstance(function, FunctionType):
        return "handle_torch_function" in function.__code__.co_names
    return isinstance(function, MethodDescriptorType) and function.__objclass__.__name__ == "TensorBase"


def outermost_only(wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """`wrapper`, left out of that second call, or it would run twice for one."""
    thread = threading.local()

    def guarded(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if getattr(thread, "inside", False):
            return original(*args, **kwargs)
        thread.inside = True
        try:
            return wrapper(original, *args, **kwargs)
        finally:
            thread.inside = False

    return guarded
