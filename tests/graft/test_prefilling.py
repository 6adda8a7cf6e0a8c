"""A prefilled copy must behave as `functools.partial` does."""

import sys
from functools import partial
from itertools import product

import pytest

from graft.prefilling import prefilled

PARAMETERS = {
    "first, *args": "first, args",
    "first, /, a, *args, **kwargs": "first, a, args, kwargs",
    "first, a, /, b=2, *args, k=3, **kwargs": "first, a, b, args, k, kwargs",
    "first, a, b=2, **kwargs": "first, a, b, kwargs",
}
BODIES = [
    "return {names}",
    "local = [{names}]; first = None; del first; return local, outer",
    "seen = first; return (lambda: (seen, outer, {rest}))()",
]
CALLS = list(product([(), (1,), (1, 2), (1, 2, 3)], [{}, {"b": 5}, {"a": 4, "k": 6}]))


def outcome(function, args, kwargs):
    try:
        return function(*args, **kwargs)
    except TypeError:
        return TypeError


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="most wrappers take the forwarder there")
@pytest.mark.parametrize(("parameters", "body"), list(product(PARAMETERS, BODIES)))
def test_it_agrees_with_partial(parameters, body):
    names, scope = PARAMETERS[parameters], {}
    body = body.format(names=names, rest=names.removeprefix("first, "))
    exec(f"def make(outer):\n def f({parameters}): {body}\n return f", scope)
    function = scope["make"]("closure")
    copy = prefilled(function, "supplied")
    assert [outcome(copy, *call) for call in CALLS] == [outcome(partial(function, "supplied"), *call) for call in CALLS]


def test_a_keyword_cannot_displace_the_first_argument():
    assert prefilled(lambda first, /, **kwargs: (first, kwargs), 1)(first=2) == (1, {"first": 2})


@pytest.mark.parametrize("function", [lambda first, *args: lambda: first, lambda *args: 0, lambda first: 0, print])
def test_it_declines_the_rest(function):
    assert prefilled(function, 1) is None
