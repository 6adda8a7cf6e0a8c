"""Make a plain function from another. Unlike a proxy or a `partial`, it pickles by name and binds as a method."""

import dis
import inspect
import sys
from contextlib import asynccontextmanager, contextmanager
from functools import WRAPPER_ASSIGNMENTS
from types import CodeType, FunctionType
from typing import Any

_MANAGERS: list[Any] = [contextmanager, asynccontextmanager]
_FILLED = "_graft_original"  # a name that no caller passes
_NAMES_A_LOCAL = {*dis.haslocal, *dis.hasfree}
# An instruction such as LOAD_FAST_LOAD_FAST names two locals, in four bits each.
_NAMES_TWO = {opcode for opcode in _NAMES_A_LOCAL if dis.opname[opcode].count("FAST") == 2}
# Bytecode changes with each Python. On one that this was not tested on, no local is renumbered.
_MOST_PARAMETERS = 16 if sys.version_info < (3, 16) else 1


def duplicate(function: FunctionType) -> FunctionType:
    twin = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for attribute in (*WRAPPER_ASSIGNMENTS, "__defaults__", "__kwdefaults__"):
        setattr(twin, attribute, getattr(function, attribute))
    vars(twin).update(vars(function))
    return twin


def context_manager_like(original: object, generator: object) -> Any:
    """`generator` under `contextmanager` or its async twin, if that is what `original` is under. Else None."""
    if inspect.isgeneratorfunction(generator) or inspect.isasyncgenfunction(generator):
        for manager in (decorator(generator) for decorator in _MANAGERS):
            if manager.__code__ is getattr(original, "__code__", None):
                return manager
    return None


def prefilled(function: FunctionType, first: object) -> FunctionType | None:
    """`partial(function, first)` as a plain function, or None if it cannot be made one.

    The first parameter moves behind the star: `(original, x, *args)` becomes `(x, *args, _graft_original=first)`.
    """
    code, count = function.__code__, function.__code__.co_argcount
    if not 0 < count <= _MOST_PARAMETERS or code.co_varnames[0] in code.co_cellvars:
        return None
    twin = duplicate(function)
    twin.__code__ = code.replace(
        co_argcount=count - 1,
        co_posonlyargcount=max(code.co_posonlyargcount - 1, 0),
        co_kwonlyargcount=code.co_kwonlyargcount + 1,
        co_varnames=(*code.co_varnames[1:count], _FILLED, *code.co_varnames[count:]),
        co_code=_renumbered(code) if count > 1 else code.co_code,
    )
    if function.__defaults__ and len(function.__defaults__) == count:
        twin.__defaults__ = function.__defaults__[1:]
    twin.__kwdefaults__ = {**(function.__kwdefaults__ or {}), _FILLED: first}
    return twin


def _renumbered(code: CodeType) -> bytes:
    """The same instructions, for when the first positional parameter has become the last. They name it by number."""

    def moved(local: int) -> int:
        return (local - 1) % code.co_argcount if local < code.co_argcount else local

    result = bytearray(code.co_code)
    for at in range(0, len(result), 2):
        opcode, argument = result[at : at + 2]
        if opcode in _NAMES_TWO:
            result[at + 1] = moved(argument // 16) * 16 + moved(argument % 16)
        elif opcode in _NAMES_A_LOCAL and result[at - 2] != dis.EXTENDED_ARG:  # with that, the number is over 255
            result[at + 1] = moved(argument)
    return bytes(result)
