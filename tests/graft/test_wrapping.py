"""Whatever its parameters, a wrapper must be called as `functools.partial` would call it."""

from functools import partial
from itertools import product

import pytest

PARAMETERS = {
    "first, *args, **kwargs": "first, args, kwargs",
    "first, /, *args, k=3, **kwargs": "first, args, k, kwargs",
    "first, a=1, /, b=2, *args, k=3, **kwargs": "first, a, b, args, k, kwargs",
    "*args, **kwargs": "args, kwargs",
}
BODIES = ["return {names}", "return (lambda: ({names}, outer))()", "return [({names}) for _ in outer]"]
CALLS = list(product([(), (1,), (1, 2, 3)], [{}, {"a": 4, "k": 6}]))


@pytest.mark.parametrize(("parameters", "body"), list(product(PARAMETERS, BODIES)))
def test_a_wrapper_agrees_with_partial(world, patches, parameters, body):
    m = world.load("up.m", "f = max")  # which has no signature to fit
    body = body.format(names=PARAMETERS[parameters])
    wrapper = world.load("mine", f"def make(outer):\n def f({parameters}): {body}\n return f").make("closure")
    patches.wrap("up.m:f", by=wrapper, why="test")
    patches.activate()
    for args, kwargs in CALLS:
        assert m.f(*args, **kwargs) == partial(wrapper, max)(*args, **kwargs)


def test_a_keyword_cannot_displace_the_original(world, patches):
    m = world.load("up.m", "def f(**kwargs): return kwargs")
    patches.wrap("up.m:f", by=lambda original, /, **kwargs: original(**kwargs), why="test")
    patches.activate()
    assert m.f(original=2) == {"original": 2}
