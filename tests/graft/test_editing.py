import inspect
import traceback

import pytest

from graft import PatchError


@pytest.mark.parametrize(
    ("body", "old", "new", "expected"),
    [
        ("return n > 1 and n > 10", "n > 1", "n > 99", False),
        ("return (n\n  +  1)  # n + 1", "n+1", "n + 2", 22),
        ("return 2 * n", "n", "n + 1", 42),
        ("return 2 * n", "n", "n + 1  # one more", 42),
        ("return 'né', n", "n", "'à'", ("né", "à")),
        ('return "text"', "'text'", "0", 0),
        ("return 1, True, 1.0", "True", "None", (1, None, 1.0)),
        ("return f'<{n}>'", "n", "n + 1", "<21>"),
        ("return [i for i in range(2)]", "range(2)", "range(n - 19)", [0]),
        ("assert n < 0\nreturn n", "assert n < 0", "", 20),
        ("if n:\n    print(n)\nreturn n", "print(n)", "n += 1\nn *= 2", 42),
        ("a = 1\nb = 2\nreturn a + b", "\n  a = 1\n  b = 2\n", "a = b = 5", 10),
        ("if n: return 1", "return 1", "return 2", 2),
        ("if n:\n    n = 0\nreturn n", "if n:\n    n = 0", "if n:\n    n = '''a\nb'''", "a\nb"),
        ("if n:\n    n = 0\nreturn n", "n = 0", "n = t'''{n}\nb'''.strings", ("", "\nb")),
        ("return t'<{n}>'.values", "n", "n + 1", (21,)),
        ("try: int('')\nexcept KeyError, TypeError: return 1", "TypeError", "ValueError", 1),
        ("if not n:\n    n = 0\nelif n:\n    n = 1\nreturn n", "n = 1", "n = 2", 2),
        ("def inner(): return n\nreturn inner()", "return n", "return -n", -20),
        ("return n if n < 20 else 0", "0", "f(n - 1)", 19),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_edit(world, patches, body, old, new, expected, newline):
    source = "def f(n=20):\n" + "".join(f"    {line}\n" for line in body.split("\n"))
    world.write("up.m").write_text(source, encoding="utf-8-sig", newline=newline)
    patches.edit("up.m:f", old=old, new=new, why="test")
    patches.activate()
    assert world.load("up.m").f() == expected


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("world_size > 2", "0", r"does not occur.*nearest is `world_size > 1`"),
        ("rank", "0", "occurs 2 times"),
        ("if world_size > 1:", "0", "neither an expression nor whole statements"),
        ("world_size > 1", "0 +", "neither an expression nor whole statements"),
        ("world_size > 1", "x = 1", "must be an expression"),
        ("world_size > 1", "super().f()", r"spell it super\(Class, self\)"),
        ("return rank", "a = 1\nb = 2", "must fit on one line"),
        ("", "0", "`old` is empty"),
    ],
)
def test_a_bad_edit_is_refused(world, patches, old, new, cause):
    m = world.load("up.m", "def f(rank, world_size):\n    if world_size > 1: return rank\n    return -rank")
    patches.edit("up.m:f", old=old, new=new, why="test")
    with pytest.raises(PatchError, match=cause):
        patches.activate()
    assert m.f(3, 2) == 3


def test_an_edited_method_keeps_super_private_names_closures_and_strings(world, patches, start):
    world.write(
        "up.m",
        '''
        from __future__ import annotations

        class Base:
            def f(self): return "base"

        def make(word, unused):
            class Child(Base):
                __private = "private"
                def f(self):
                    """Says it all."""
                    def helper(x: NotDefined): ...
                    return super().f(), self.__private, word, Child.__name__, unused, """a
                b"""
            return Child

        Child = make("closure", "unused")
        ''',
    )
    patches.edit("up.m:Child.f", old="unused", new="'edited'", why="test")
    child = start("up.m").Child()
    assert child.f() == ("base", "private", "closure", "Child", "edited", "a\n        b")
    assert child.f.__doc__ == "Says it all."


def test_an_edit_reaches_through_decorators_and_tables_and_decorates_nothing_twice(world, patches, start):
    world.write(
        "up.m",
        """
        import functools
        TABLE = []

        def registered(function):
            TABLE.append(function)
            return functools.wraps(function)(lambda: [function()])

        @registered
        def f():
            return 1, 2
        """,
    )
    patches.edit("up.m:f", old="1", new="10", why="test")
    patches.edit("up.m:f", old="2", new="20", why="test")
    m = start("up.m")
    assert (m.f(), [function() for function in m.TABLE]) == ([(10, 20)], [(10, 20)])
    patches.revert()
    assert m.f() == [(1, 2)]


def test_one_function_is_not_edited_under_two_names(world, patches):
    m = world.load("up.m", "class C:\n    def f(self): return 1, 2\n    alias = f")
    other = world.registry("other")
    patches.edit("up.m:C.f", old="1", new="10", why="test")
    other.edit("up.m:C.alias", old="2", new="20", why="test")
    patches.activate()
    with pytest.raises(PatchError, match=r"the same function as up\.m:C\.f"):
        other.activate()
    assert m.C().alias() == (10, 2)
    patches.revert()
    other.activate()
    assert m.C().f() == (1, 20)


def test_an_edit_sees_the_global_names_of_its_function_and_class(world, patches):
    m = world.load("up.m", "class C:\n    __n = 2\n    def f(self): return 1\nclass D(C):\n    def f(self): return 1")
    patches.edit("up.m:C.f", old="1", new="C.__n", why="test")
    patches.edit("up.m:D.f", old="1", new="super(D, self).f() + 1", why="test")
    patches.activate()
    assert m.D().f() == 3


def test_an_edit_keeps_a_fix_that_upstream_makes_elsewhere_in_the_body(world, patches):
    patches.edit("up.m:f", old="'cuda'", new="'npu'", why="test")
    patches.activate()
    m = world.load("up.m", "def f(n):\n    n = max(n, 0)  # the fix\n    return 'cuda', n")
    assert m.f(-1) == ("npu", 0)


def test_tracebacks_and_getsource_show_the_edited_code(world, patches):
    m = world.load("up.m", "class C:\n    def f(self):\n        # a comment\n        return 1\n")
    patches.edit("up.m:C.f", old="1", new="1 / 0", why="test")
    patches.activate()
    assert inspect.getsource(m.C.f) == "    def f(self):\n        # a comment\n        return 1 / 0\n"
    with pytest.raises(ZeroDivisionError) as error:
        m.C().f()
    frame = traceback.extract_tb(error.tb)[-1]
    assert (frame.line, frame.lineno, frame.name) == ("return 1 / 0", 4, "f")
    assert m.__file__ in frame.filename


def test_source_that_is_missing_or_has_changed_is_not_edited(world, patches):
    world.load("up.m", "def f(): return 1\nexec('def g(): return 1')\nh = abs")
    world.write("up.m", "def another(x): return 1")
    for name in "fgh":
        patches.edit(f"up.m:{name}", old="1", new="2", why="test")
    reasons = [record.reason for record in patches.diagnose()]
    assert "is not the source of the function that runs" in reasons[0]
    assert "has no `def` in a source file" in reasons[1]
    assert "only a function written in Python" in reasons[2]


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
