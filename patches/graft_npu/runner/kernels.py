"""Standing in for a Triton kernel, or for a function that launches several.

A stand-in names the parameters that it needs, in lower case and less their `_ptr`, and gets no others: no strides,
no block sizes. So an argument that only some vLLM lines have is passed only where it is both given and taken, and a
needed one that is gone is an error at start.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

type StandIn = Callable[..., Any]

STAND_INS: dict[str, StandIn] = {}


def kernel[F: StandIn](name: str) -> Callable[[F], F]:
    """Declare a stand-in for the kernel `module:qualified.name`."""

    def declare(stand_in: F) -> F:
        STAND_INS[name] = stand_in
        return stand_in

    return declare


def instead(stand_in: StandIn) -> StandIn:
    """A wrapper that calls the stand-in, and never the original."""
    return lambda original, /, *args, **kwargs: adapt(original, stand_in)(*args, **kwargs)


@functools.cache
def adapt(original: Any, stand_in: StandIn) -> StandIn:
    """The stand-in, taking the original's arguments."""
    given = getattr(original, "arg_names", None) or list(inspect.signature(original).parameters)
    wanted = inspect.signature(stand_in).parameters
    passed = {theirs: ours for theirs in given if (ours := theirs.removesuffix("_ptr").lower()) in wanted}
    required = {ours for ours, parameter in wanted.items() if parameter.default is parameter.empty}
    if missing := sorted(required - set(passed.values())):
        name = f"{stand_in.__module__}.{stand_in.__name__}"
        raise TypeError(f"{name} needs {', '.join(missing)}, but this vLLM gives {', '.join(given)}")

    def adapted(*args: Any, **kwargs: Any) -> Any:
        arguments = dict(zip(given, args, strict=False)) | kwargs
        return stand_in(**{ours: arguments[theirs] for theirs, ours in passed.items() if theirs in arguments})

    # vLLM passes keywords on by name only to a function with the kernel's own signature.
    parameters = [inspect.Parameter(theirs, inspect.Parameter.POSITIONAL_OR_KEYWORD) for theirs in given]
    adapted.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return adapted
