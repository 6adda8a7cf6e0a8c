"""`wrap`: a plain function that calls the wrapper, the original first. That is what `pickle` and torch.compile follow.

It is generated with the wrapper's parameters spelled out, which keeps the call cheap. `*args` and `**kwargs` are dear
to pass on, so a wrapper that has them is not called but copied, with the original filled in.
"""

import ast
import inspect
from collections.abc import Callable
from functools import cache
from inspect import Parameter, Signature
from types import CellType, CodeType, FunctionType
from typing import Any

from graft import pytorch
from graft.errors import Refusal
from graft.functions import context_manager_like, prefilled
from graft.signatures import (
    POSITIONAL,
    annotations_of,
    async_kind,
    is_variadic,
    require_fit,
    require_same_async,
    signature_of,
)
from graft.targets import Target, named
from graft.triton_kernels import is_code

# The result is the same kind of function as the original, since callers ask `inspect` which kind that is.
_PLAIN = "def forward{parameters}: return {call}"
_KINDS: dict[Callable[[Any], bool], str] = {
    inspect.iscoroutinefunction: "async def forward{parameters}: return await {call}",
    inspect.isgeneratorfunction: "def forward{parameters}: return (yield from {call})",
    inspect.isasyncgenfunction: """async def forward{parameters}:
        _stream = {call}
        _step = _stream.asend(None)
        while True:
            try: _item = await _step
            except StopAsyncIteration: return
            try: _step = _stream.asend((yield _item))
            except BaseException as _error: _step = _stream.athrow(_error)""",
}
_PASS = {Parameter.VAR_POSITIONAL: "*{0}", Parameter.KEYWORD_ONLY: "{0}={0}", Parameter.VAR_KEYWORD: "**{0}"}


def wrapped(original: Any, wrapper: Any, target: Target, *, unpatched: Any, method: bool) -> Any:
    """`original`, called through `wrapper`. It may be an earlier patch, and `unpatched` is what upstream wrote."""
    if isinstance(original, type):
        raise Refusal("a class cannot be wrapped: wrap its __init__, or replace it by a subclass")
    if not is_code(original):
        raise Refusal(f"its type is {type(original).__name__}, which cannot be called, so not wrapped")
    if async_kind(wrapper):  # a plain wrapper hands on whatever the original returns
        require_same_async(unpatched, wrapper, role="wrapper")
    outer, inner = _without_first(wrapper), signature_of(original)
    require_fit(inner, outer, role="wrapper", method=method)
    wrapper = context_manager_like(unpatched, wrapper) or wrapper
    is_cached = hasattr(original, "cache_parameters")
    if not (is_cached or isinstance(original, FunctionType) or _is_builtin(original)):
        from graft.proxies import Wrapped

        return Wrapped(original, wrapper, target)

    template, once = _template(original), pytorch.redispatches(unpatched)
    # A copy of the wrapper has the wrapper's kind, and its globals, where the original's annotations mean nothing.
    may_copy = not once and template == _template(wrapper) and str not in map(type, annotations_of(original).values())
    copy = prefilled(wrapper, original) if may_copy and is_variadic(wrapper) else None
    forward = copy or _forwarder(original, wrapper, outer, template, once)
    _pose_as(forward, original, target, inner or outer)
    if is_cached:
        vars(forward).update(cache_clear=original.cache_clear, cache_info=original.cache_info)
    return forward


def _pose_as(forward: FunctionType, original: Any, target: Target, signature: Signature) -> None:
    # Each gets a code object of its own, since torch.compile keeps its graphs by code object.
    forward.__code__ = forward.__code__.replace(co_name=target.name, co_qualname=target.qualname)
    named(forward, target)
    forward.__doc__, forward.__annotations__ = original.__doc__, annotations_of(original)
    vars(forward).update(getattr(original, "__dict__", {}), __signature__=signature)
    vars(forward).pop("__wrapped__", None)  # or `inspect.getsource` would show the original alone


def _template(function: object) -> str:
    return next((text for is_kind, text in _KINDS.items() if is_kind(function)), _PLAIN)


def _is_builtin(function: object) -> bool:
    return type(function).__module__ == "builtins" and inspect.isroutine(function)


def _without_first(wrapper: Any) -> Signature:
    names_original = isinstance(wrapper, FunctionType) and wrapper.__code__.co_argcount > 0
    signature = signature_of(wrapper, as_written=names_original) or inspect.signature(wrapper)
    parameters = list(signature.parameters.values())
    if parameters and parameters[0].kind is Parameter.VAR_POSITIONAL:
        return Signature(parameters)
    if not parameters or parameters[0].kind not in POSITIONAL:
        raise Refusal("a wrapper takes the original as its first parameter")
    return Signature(parameters[1:])


def _forwarder(original: Any, wrapper: Any, signature: Signature, template: str, once: bool) -> FunctionType:
    parameters = signature.parameters.values()
    code = _compile(template, tuple((p.name, p.kind) for p in parameters))
    # Tracebacks and `inspect.getsource` are sent to the wrapper.
    place = getattr(inspect.unwrap(wrapper), "__code__", code)
    code = code.replace(co_filename=place.co_filename, co_firstlineno=place.co_firstlineno)
    # The original's globals, because its annotations may be strings.
    namespace = getattr(original, "__globals__", None) or getattr(wrapper, "__globals__", globals())
    callee = pytorch.outermost_only(wrapper) if once else wrapper
    forward = FunctionType(code, namespace, closure=(CellType(original), CellType(callee)))
    optional = [p for p in parameters if p.default is not p.empty]
    forward.__defaults__ = tuple(p.default for p in optional if p.kind in POSITIONAL) or None
    forward.__kwdefaults__ = {p.name: p.default for p in optional if p.kind not in POSITIONAL} or None
    return forward


@cache
def _compile(template: str, shape: tuple[tuple[str, Any], ...]) -> CodeType:
    arguments = "".join(", " + _PASS.get(kind, "{0}").format(name) for name, kind in shape)
    source = template.format(
        parameters=Signature([Parameter(*parameter) for parameter in shape]),
        call=f"_graft_wrapper(_graft_original{arguments})",
    )
    tree = ast.parse(f"def scope(_graft_original, _graft_wrapper):\n {source}")
    for node in ast.walk(tree):  # all of it stands for the wrapper's first line
        vars(node).update(lineno=1, end_lineno=1, col_offset=-1, end_col_offset=-1)
    scope: CodeType = compile(tree, "<graft>", "exec").co_consts[0]
    return next(constant for constant in scope.co_consts if isinstance(constant, CodeType))
