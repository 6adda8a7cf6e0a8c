"""Whatever its parameters, a wrapper must be called as `functools.partial` would call it."""

import traceback
from functools import partial
from itertools import product

import pytest

PARAMETERS = {
    "first, *args, **kwargs": "first, args, kwargs",
    "first, /, *args, k=3, **kwargs": "first, args, k, kwargs",
    "first, a=1, /, b=2, *args, k=3, **kwargs": "first, a, b, args, k, kwargs",
    "first, a=1, b=2, *args, **kwargs": "first, a, b, args, kwargs",
    "first=0, a=1, *args, **kwargs": "first, a, args, kwargs",
    "first, a=1, b=2, c=3, *, k=4": "first, a, b, c, k",
    "*args, **kwargs": "args, kwargs",
}
# The most parameters that can be renumbered, and one more.
for count in (15, 16):
    names = [f"p{i}" for i in range(count)]
    PARAMETERS[f"first, {', '.join(f'{name}={name!r}' for name in names)}, **kwargs"] = f"first, {', '.join(names)}"
BODIES = {
    "plain": "return {names}",
    "closure": "return (lambda: ({names}, outer))()",
    "closure over all but the first": "return ({names}), (lambda: ({rest}, outer))()",
    "comprehension": "return [({names}) for _ in outer]",
    "assignment": "{names} = reversed(({names})); return {names}",
    "deletion": "kept = ({names}); del {names}; return kept",
    "300 locals": "".join(f"v{i} = {i}; " for i in range(300))
    + "return {names}, [item for item in dict(locals()).items() if item[0].startswith('v')]",
}
CALLS = list(product([(), (1,), (1, 2, 3), (1, 2, 3, 4)], [{}, {"a": 4, "k": 6}, {"b": 5}]))


def outcome(function, args, kwargs):
    try:
        return function(*args, **kwargs)
    except TypeError:
        return TypeError


@pytest.mark.parametrize(("parameters", "body"), list(product(PARAMETERS, BODIES)))
def test_a_wrapper_agrees_with_partial(world, patches, parameters, body):
    m = world.load("up.m", "f = max")  # which has no signature to fit
    names = PARAMETERS[parameters]
    body = BODIES[body].format(names=names, rest=names.partition(", ")[2])
    wrapper = world.load("mine", f"def make(outer):\n def f({parameters}): {body}\n return f").make("closure")
    patches.wrap("up.m:f", by=wrapper, why="test")
    patches.activate()
    assert m.f() == wrapper(max)
    for call in CALLS:
        assert outcome(m.f, *call) == outcome(partial(wrapper, max), *call)


def test_a_wrapper_that_names_some_parameters_is_the_only_frame_added(world, patches):
    m = world.load("up.m", "def f(x, y=1): return x / y")

    @patches.wrap("up.m:f", why="test")
    def doubled(original, x, *args, **kwargs):
        return original(2 * x, *args, **kwargs)

    patches.activate()
    assert (m.f(1), m.f(x=1), m.f(1, 4), m.f(y=4, x=1)) == (2, 2, 0.5, 0.5)
    with pytest.raises(TypeError, match=r"^f\(\) missing 1 required positional argument: 'x'"):
        m.f()
    with pytest.raises(ZeroDivisionError) as error:
        m.f(1, 0)
    assert [frame.line for frame in traceback.extract_tb(error.tb)] == [
        "m.f(1, 0)",
        "return original(2 * x, *args, **kwargs)",
        "def f(x, y=1): return x / y",
    ]


def test_a_keyword_cannot_displace_the_original(world, patches):
    m = world.load("up.m", "def f(**kwargs): return kwargs")
    patches.wrap("up.m:f", by=lambda original, /, **kwargs: original(**kwargs), why="test")
    patches.activate()
    assert m.f(original=2) == {"original": 2}
