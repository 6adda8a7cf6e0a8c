"""`functools.partial` that gives a plain function and adds no call.

Passing `*args` and `**kwargs` on costs more than all else in a wrapped call. So a wrapper that takes them is not
called through a second function: a copy of it takes the target's place, its first parameter now a keyword whose
default is the original.
"""

import inspect
import opcode
import sys
from types import FunctionType
from typing import Any

_NAME = "_graft_original"
_BY_SLOT = frozenset(opcode.haslocal + opcode.hasfree)


def prefilled(function: Any, first: object) -> FunctionType | None:
    """A copy of `function` with its first argument supplied, or None where that gains nothing or is not simple."""
    if type(function) is not FunctionType:
        return None
    code, count = function.__code__, function.__code__.co_argcount
    if (
        not code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        or count <= len(function.__defaults__ or ())
        or code.co_varnames[0] in code.co_cellvars
        or code.co_nlocals + len(code.co_cellvars + code.co_freevars) > 256  # a slot's number must fit one byte
        or (count > 1 and sys.version_info >= (3, 13))  # which packs two numbers into that byte
    ):
        return None

    # Keyword-only parameters have the slots after the positional ones, so the first goes last and the rest move up.
    instructions = bytearray(code.co_code)
    for at in range(0, len(instructions), 2):
        if instructions[at] in _BY_SLOT and instructions[at + 1] < count:
            instructions[at + 1] = (instructions[at + 1] - 1) % count
    code = code.replace(
        co_code=bytes(instructions),
        co_varnames=(*code.co_varnames[1:count], _NAME, *code.co_varnames[count:]),
        co_argcount=count - 1,
        co_posonlyargcount=max(code.co_posonlyargcount - 1, 0),
        co_kwonlyargcount=code.co_kwonlyargcount + 1,
    )
    copy = FunctionType(code, function.__globals__, argdefs=function.__defaults__, closure=function.__closure__)
    copy.__kwdefaults__ = {**(function.__kwdefaults__ or {}), _NAME: first}
    return copy
