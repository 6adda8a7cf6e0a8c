"""Whether one callable can stand in for another."""

import inspect
from annotationlib import Format, get_annotations
from collections.abc import Iterator
from inspect import Parameter, Signature
from types import FunctionType
from typing import Any

from graft import triton_kernels
from graft.errors import Refusal

POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def annotations_of(definition: Any) -> dict[str, Any]:
    """Annotations are evaluated on demand, and may name what only a type checker imports."""
    return get_annotations(definition, format=Format.FORWARDREF) if callable(definition) else {}


def signature_of(function: Any, *, as_written: bool = False) -> Signature | None:
    """None for a builtin that does not tell."""
    if triton_kernels.is_kernel(function):
        return triton_kernels.launch_signature(function)
    try:
        # `functools.wraps` lends a function another's signature, which is true only of one that passes anything on.
        is_own = isinstance(function, FunctionType) and (as_written or not is_variadic(function))
        return inspect.signature(function, follow_wrapped=not is_own, annotation_format=Format.FORWARDREF)
    except TypeError, ValueError:
        return None


def is_variadic(function: object) -> bool:
    """Whether it is a plain function that itself takes `*args` or `**kwargs`."""
    stars = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
    return type(function) is FunctionType and bool(function.__code__.co_flags & stars)


def async_kind(function: Any) -> str | None:
    """How it is async, if it is: one kind is awaited and the other iterated, so neither can stand in for the other."""
    for layer in (function, inspect.unwrap(function)):
        if inspect.iscoroutinefunction(layer):
            return "a coroutine"
        if inspect.isasyncgenfunction(layer):
            return "an async generator"
    return None


def require_same_async(original: Any, new: Any, *, role: str) -> None:
    theirs, ours = async_kind(original), async_kind(new)
    if theirs != ours:
        both = f"the original is {theirs}, and the {role} is {ours}"
        raise Refusal(both if theirs and ours else f"only the {'original' if theirs else role} is async")


def require_fit(original: Signature | None, new: Signature | None, *, role: str, method: bool) -> None:
    """Refuse a `new` that would reject or misread some call that `original` takes."""
    if original is None or new is None:
        return
    if misfit := _misfit(original, new, method):
        raise Refusal(
            f"the {role} cannot take every call of the original: {misfit}\n"
            f"  {'original':>{len(role)}}: {_bare(original)}\n  {role:>8}: {_bare(new)}"
        )


def _misfit(original: Signature, new: Signature, method: bool) -> str | None:
    theirs, ours = list(original.parameters.values()), list(new.parameters.values())
    if _shape(theirs) == _shape(ours):
        return None
    if method and theirs and theirs[0].kind in POSITIONAL:  # nobody passes `self` by name
        theirs[0] = theirs[0].replace(kind=Parameter.POSITIONAL_ONLY)
    for args, kwargs in _extreme_calls(theirs, spare=len(ours) + 1):
        try:
            new.bind(*args, **kwargs)
        except TypeError as error:
            return str(error)
    for their, our in zip(theirs, ours, strict=False):
        if their.kind is Parameter.POSITIONAL_OR_KEYWORD and our.kind in POSITIONAL and their.name != our.name:
            return f"{our.name!r} stands where callers pass {their.name!r}"
    return None


def _extreme_calls(parameters: list[Parameter], spare: int) -> Iterator[tuple[list[None], dict[str, None]]]:
    """The fullest and the barest call, each with as many keywords as possible and with as few."""
    kinds = {p.kind for p in parameters}
    named = [p for p in parameters if p.kind not in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)]
    for given in (named, [p for p in named if p.default is p.empty]):
        for by_position in (POSITIONAL[:1], POSITIONAL):
            args = [None for p in given if p.kind in by_position]
            kwargs = {p.name: None for p in given if p.kind not in by_position}
            if given is named and Parameter.VAR_KEYWORD in kinds:
                kwargs["**"] = None
            if given is named and Parameter.VAR_POSITIONAL in kinds and by_position == POSITIONAL:
                args += [None] * spare
            yield args, kwargs


def _shape(parameters: list[Parameter]) -> list[object]:
    return [(p.name, p.kind, p.default is p.empty) for p in parameters]


def _bare(signature: Signature) -> Signature:
    return Signature([p.replace(annotation=p.empty) for p in signature.parameters.values()])
