"""Every kind of thing that can be patched stays the kind of thing it was."""

import asyncio
import inspect
import pickle
from types import MethodType

import pytest

import graft
from graft import PatchError

SOURCE = """
    import functools
    from dataclasses import dataclass
    from time import sleep

    LIMIT = 8

    def function(x, y=1): return x + y
    async def coroutine(x): return x + 1
    def generator(x):
        sent = yield x
        return sent
    async def stream(x):
        try:
            yield (yield x)
        except KeyError:
            yield "caught"
    @functools.lru_cache(maxsize=7)
    def cached(x): return x + 1

    class Base:
        def inherited(self, x): return x + 1

    class Thing(Base):
        builtin = abs
        bound = Base().inherited
        def method(self, x): return x + 1
        @staticmethod
        def static(x): return x + 1
        @classmethod
        def of_class(cls, x): return x + 1
        @functools.cache
        def remembered(self, x): return x + 1
        @property
        def size(self): return 2
        @size.setter
        def size(self, value): self.set_to = value
        @functools.cached_property
        def once(self): return 2
        def __call__(self, x): return x + 1

    thing = Thing()

    @dataclass
    class Settings:
        size: int
        depth: int = 3
"""


@pytest.fixture(autouse=True)
def upstream(world):
    world.write("up.m", SOURCE)


def tenfold(original, *args, **kwargs):
    return 10 * original(*args, **kwargs)


METHODS = ["method", "static", "of_class", "remembered", "inherited", "__call__"]


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("action", ["replace", "wrap", "edit"])
def test_a_method_keeps_its_kind(world, patches, start, name, action):
    target = f"up.m:Thing.{name}"
    if action == "replace":
        patches.replace(target, by=(lambda x: 20) if name == "static" else (lambda self, x: 20), why="test")
    elif action == "wrap":
        patches.wrap(target, by=tenfold, why="test")
    else:
        patches.edit(target, old="x + 1", new="20", why="test")
    m = start("up.m")
    assert getattr(m.Thing(), name)(1) == 20
    if name in ("static", "of_class"):
        assert getattr(m.Thing, name)(1) == 20
    assert m.Base().inherited(1) == 2

    patches.revert()
    assert getattr(m.Thing(), name)(1) == 2
    assert "inherited" not in vars(m.Thing)


@pytest.mark.parametrize("name", ["size", "once"])
def test_a_property_stays_one(patches, start, name):
    patches.replace(f"up.m:Thing.{name}", by=lambda self: 3, why="test")
    patches.wrap(f"up.m:Thing.{name}", by=tenfold, why="test")
    thing = start("up.m").Thing()
    assert getattr(thing, name) == 30
    assert ("once" in vars(thing)) == (name == "once")
    thing.size = 5
    assert thing.set_to == 5


def test_a_replacement_may_come_dressed(patches, start):
    patches.replace("up.m:Thing.static", by=staticmethod(lambda x: "static"), why="test")
    patches.replace(
        "up.m:Thing.size", by=property(lambda self: 1, lambda self, v: vars(self).update(own=v)), why="test"
    )
    patches.replace("up.m:Thing.once", by=4, why="test")
    thing = start("up.m").Thing()
    thing.size = 9
    assert (thing.static(0), thing.size, thing.own, thing.once) == ("static", 1, 9, 4)


def test_a_replacement_is_called_directly(patches, start):
    @patches.replace("up.m:function", why="test")
    def function(x, y=1):
        return x * y

    assert start("up.m").function is function
    assert "x * y" in inspect.getsource(function)


def test_a_wrapper_keeps_the_name_and_signature_and_shows_its_own_source(patches, start):
    @patches.wrap("up.m:function", why="test")
    def louder(original, x, y=5, *, extra=100):
        return original(x, y) + extra

    function = start("up.m").function
    assert (function(1), function(1, y=2, extra=0)) == (106, 3)
    assert inspect.isfunction(function)
    assert (function.__module__, function.__name__, str(inspect.signature(function))) == (
        "up.m",
        "function",
        "(x, y=1)",
    )
    assert "original(x, y) + extra" in inspect.getsource(function)


def test_coroutines_and_generators_stay_so_under_a_plain_wrapper(patches, start):
    for name in ("coroutine", "generator", "stream"):
        patches.wrap(f"up.m:{name}", by=lambda original, x: original(x * 10), why="test")
    m = start("up.m")
    assert inspect.iscoroutinefunction(m.coroutine)
    assert inspect.isgeneratorfunction(m.generator)
    assert inspect.isasyncgenfunction(m.stream)

    generator = m.generator(1)
    assert next(generator) == 10
    with pytest.raises(StopIteration, match="back"):
        generator.send("back")

    async def drive():
        stream = m.stream(1)
        steps = [await m.coroutine(1), await anext(stream), await stream.asend("sent"), await stream.athrow(KeyError())]
        await stream.aclose()
        return steps, [item async for item in m.stream(2)]

    assert asyncio.run(drive()) == ([11, 10, "sent", "caught"], [20, None])


def test_a_cached_function_keeps_its_cache(patches, start):
    patches.replace("up.m:cached", by=lambda x: [x], why="test")
    cached = start("up.m").cached
    assert cached(1) is cached(1)
    assert cached.cache_info().maxsize == 7

    patches.wrap("up.m:cached", by=tenfold, why="test")
    from up.m import cached

    assert len(cached(1)) == 10
    cached.cache_clear()
    assert cached.cache_info().currsize == 0


@pytest.mark.parametrize("wrappers", [0, 1, 2])
def test_a_context_manager_stays_one(world, patches, start, wrappers):
    world.write(
        "up.managers",
        """
        import contextlib

        @contextlib.contextmanager
        def plain(): yield "old"
        @contextlib.asynccontextmanager
        async def awaited(): yield "old"

        async def use():
            with plain() as first:
                async with awaited() as second:
                    return first, second
        """,
    )
    patches.replace("up.managers:plain", by=lambda: (yield "new"), why="test")

    @patches.replace("up.managers:awaited", why="test")
    async def awaited():
        yield "new"

    def louder(original):
        with original() as word:
            yield word + "!"

    async def awaited_louder(original):
        async with original() as word:
            yield word + "!"

    for _ in range(wrappers):
        patches.wrap("up.managers:plain", by=louder, why="test")
        patches.wrap("up.managers:awaited", by=awaited_louder, why="test")
    assert asyncio.run(start("up.managers").use()) == ("new" + "!" * wrappers,) * 2


def test_a_replaced_abstract_method_is_no_longer_demanded(world, patches, start):
    world.write("up.bases", "import abc\nclass A(abc.ABC):\n @abc.abstractmethod\n def f(self): ...\nclass B(A): ...")
    patches.replace("up.bases:A.f", by=lambda self: "new", why="test")
    m = start("up.bases")
    assert m.B().f() == "new"
    patches.revert()
    assert inspect.isabstract(m.B)


def test_an_edit_forgets_what_the_old_code_cached(world, patches):
    m = world.load("up.m")
    assert m.cached(1) == 2
    patches.edit("up.m:cached", old="1", new="2", why="test")
    patches.activate()
    assert m.cached(1) == 3


def test_a_builtin_or_a_bound_method_in_a_class_still_takes_no_self(patches, start):
    patches.wrap("up.m:Thing.builtin", by=tenfold, why="test")
    patches.wrap("up.m:Thing.bound", by=tenfold, why="test")
    thing = start("up.m").Thing()
    assert (thing.builtin(-1), thing.bound(1)) == (10, 20)


def test_a_callable_object_keeps_its_attributes(patches, start):
    patches.wrap("up.m:thing", by=tenfold, why="test")
    m = start("up.m")
    assert (m.thing(1), m.thing.size, isinstance(m.thing, m.Thing)) == (20, 2, True)
    assert pickle.loads(pickle.dumps(m.thing)) is m.thing


def test_a_method_of_one_instance(patches, start):
    patches.wrap("up.m:thing.method", by=tenfold, why="test")
    m = start("up.m")
    assert (m.thing.method(1), m.Thing().method(1)) == (20, 2)
    patches.revert()
    assert vars(m.thing) == {}


def test_a_borrowed_name_is_patched_in_that_module_alone(patches, start):
    patches.replace("up.m:sleep", by=lambda seconds: "skipped", why="test")
    m, time = start("up.m", "time")
    assert (m.sleep(9), time.sleep(0)) == ("skipped", None)


@pytest.mark.parametrize("child_first", [True, False])
def test_an_inherited_method_follows_patches_of_its_parent(world, child_first):
    m = world.load("up.m")
    child, parent = world.registry(), world.registry()
    child.wrap("up.m:Thing.inherited", by=tenfold, why="test")
    parent.replace("up.m:Base.inherited", by=lambda self, x: 7, why="test")
    for registry in (child, parent) if child_first else (parent, child):
        registry.activate()
    assert m.Thing().inherited(1) == 70
    parent.revert()
    assert m.Thing().inherited(1) == 20


def test_a_method_is_patched_on_the_class_that_replaces_its_own(world, patches, start):
    world.write("mine", "class Base:\n    def inherited(self, x): return 5")
    patches.wrap("up.m:Base.inherited", by=tenfold, why="test")
    patches.replace("up.m:Base", by="mine:Base", why="test")
    assert start("up.m").Base().inherited(0) == 50


async def asynchronous(original, x, y=1): ...


async def streaming(*args, **kwargs):
    yield


@pytest.mark.parametrize(
    ("action", "name", "by", "cause"),
    [
        ("wrap", "Thing", tenfold, "a class cannot be wrapped"),
        ("wrap", "LIMIT", tenfold, "cannot be called"),
        ("wrap", "function", asynchronous, "only the wrapper is async"),
        ("wrap", "function", lambda: 0, "takes the original as its first parameter"),
        ("replace", "coroutine", lambda x: 0, "only the original is async"),
        ("replace", "coroutine", streaming, "is a coroutine, and the replacement is an async generator"),
        ("replace", "stream", asynchronous, "is an async generator, and the replacement is a coroutine"),
        ("wrap", "coroutine", streaming, "is a coroutine, and the wrapper is an async generator"),
        ("wrap", "stream", asynchronous, "is an async generator, and the wrapper is a coroutine"),
        ("replace", "function", 3, "of type int, is not"),
        ("replace", "Thing.method", MethodType(tenfold, abs), "would not be passed `self`"),
        ("replace", "Settings.depth", 4, "the default of a field"),
    ],
)
def test_what_would_go_wrong_later_is_refused(patches, start, action, name, by, cause):
    getattr(patches, action)(f"up.m:{name}", by=by, why="test")
    with pytest.raises(PatchError, match=cause):
        start("up.m")


@pytest.mark.parametrize(
    ("target", "param", "expected"),
    [
        ("up.m", None, True),
        ("up.m:Thing.inherited", None, True),
        ("up.m:Thing.static", "x", True),
        ("up.m:function", "z", False),
        ("up.m:Settings", "depth", True),
        ("up.m:Settings.size", None, True),
        ("up.m:Settings.size.more", None, False),
        ("up.m:LIMIT", "x", False),
        ("up.m:absent", None, False),
        ("up.gone.deeper:f", None, False),
    ],
)
def test_has(target, param, expected):
    assert graft.has(target, param) is expected


def test_has_does_not_take_a_broken_module_for_a_missing_one(world):
    world.write("up.broken", "import not_installed")
    with pytest.raises(ModuleNotFoundError, match="not_installed"):
        graft.has("up.broken:f")
    with pytest.raises(ValueError, match="not of the form"):
        graft.has("up/m.py")


def test_annotations_may_name_what_is_not_imported(world, patches, start):
    world.write(
        "up.m",
        """
        def f(x: Tensor) -> Tensor: return 1
        class C:
            field: Tensor
            def f(self, x: Tensor) -> Tensor: return 1
        """,
    )
    world.write(
        "mine",
        """
        def method(self, x: Other): return 2
        def named(original, x: Other): return original(x) * 10
        def variadic(original, *args: Other, **kwargs): return original(*args, **kwargs) * 10
        """,
    )
    patches.edit("up.m:f", old="1", new="2", why="test")
    patches.wrap("up.m:f", by="mine:named", why="test")
    patches.replace("up.m:C.f", by="mine:method", why="test")
    patches.wrap("up.m:C.f", by="mine:variadic", why="test")
    m = start("up.m")
    assert (m.f(0), m.C().f(0), list(inspect.signature(m.f).parameters)) == (20, 20, ["x"])
    assert graft.has("up.m:C.field")
    assert graft.has("up.m:f", "x")
