"""PyTorch references of the torch_npu operators: each `npu_*` function in this package's modules.

A reference takes the part of the real operator's schema that we use, and refuses what Ascend refuses.
"""

import functools
import importlib
import pkgutil
from collections import Counter
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

calls: Counter[str] = Counter()
"""How often this process has called each operator."""


def _counted(reference: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(reference)
    def operator(*args: Any, **kwargs: Any) -> Any:
        calls[reference.__name__] += 1
        return reference(*args, **kwargs)

    return operator


operators = SimpleNamespace(
    **{
        name: _counted(reference)
        for module in pkgutil.iter_modules(__path__, f"{__name__}.")
        for name, reference in vars(importlib.import_module(module.name)).items()
        if name.startswith("npu_")
    }
)
