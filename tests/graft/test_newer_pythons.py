"""Syntax that the oldest supported Python lacks."""

import inspect
import sys

import pytest

import graft


@pytest.mark.skipif(sys.version_info < (3, 12), reason="type parameters")
def test_generic_functions_are_edited(world, patches, start):
    world.write(
        "up.m",
        """
        def f[T](x: T) -> T: return T.__name__, 1
        def g[T](x: T) -> T: return 1
        class C[T]:
            def f[U](self, x: U = lambda: 0) -> T: return T.__name__, U.__name__, 1
        """,
    )
    for name in ("f", "g", "C.f"):
        patches.edit(f"up.m:{name}", old="1", new="2", why="test")
    m = start("up.m")
    assert (m.f(0), m.g(0), m.C().f()) == (("T", 2), 2, ("T", "U", 2))


@pytest.mark.skipif(sys.version_info < (3, 14), reason="deferred annotations")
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
