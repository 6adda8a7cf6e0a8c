"""Which argument of a call goes to which parameter."""

import ast
import itertools
from collections.abc import Sequence

from main2main.signature import Passing, Signature


def bind(
    positional: Sequence[ast.expr], keywords: Sequence[ast.keyword], signature: Signature
) -> dict[str, ast.expr] | None:
    """The arguments that can be seen, by parameter, or None if the call is refused. Missing ones are not checked."""
    visible = list(itertools.takewhile(lambda each: not isinstance(each, ast.Starred), positional))
    if len(visible) > len(signature.positional) and not signature.takes(Passing.STAR):
        return None
    bound = {parameter.name: value for parameter, value in zip(signature.positional, visible, strict=False)}
    for keyword in keywords:
        if keyword.arg:
            if keyword.arg in bound or not (signature.get(keyword.arg) or signature.takes(Passing.DOUBLE_STAR)):
                return None
            bound[keyword.arg] = keyword.value
    return bound


def accepts(signature: Signature, call: ast.Call) -> dict[str, ast.expr] | None:
    """As `bind`, and also None if a required argument is missing."""
    bound = bind(call.args, call.keywords, signature)
    if bound is None or has_splat(call):
        return bound
    return bound if all(each.name in bound for each in signature.parameters if each.required) else None


def has_splat(call: ast.Call) -> bool:
    return any(isinstance(each, ast.Starred) for each in call.args) or any(not each.arg for each in call.keywords)
