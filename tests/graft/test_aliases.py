"""Other modules' names for a target."""

import importlib.util
import pickle
import sys
from types import ModuleType

import pytest


@pytest.fixture(autouse=True)
def upstream(world):
    world.write(
        "up.m", "LIMIT = 8\nFLAG = None\ndef f(): return 'old'\ndef g(): return 'g'\nclass A: ...\nclass B: ..."
    )
    world.write("up.api", "from .m import f, LIMIT as MOST")
    world.write("up.user", "from up.api import f as renamed, MOST\nfrom up.m import *")


def test_earlier_importers_get_the_patch_under_any_name(patches, start):
    patches.replace("up.m:f", by=lambda: "new", why="test")
    user, api = start("up.user", "up.api")
    assert (user.renamed(), user.f(), api.f()) == ("new",) * 3
    patches.revert()
    assert (user.renamed(), user.f(), api.f()) == ("old",) * 3


def test_naming_a_reexport_patches_the_definition_too(patches, start):
    patches.replace("up.api:f", by=lambda: "new", why="test")
    m, user = start("up.m", "up.user")
    assert (m.f(), user.f()) == ("new", "new")


def test_a_constant_reaches_its_importers_and_no_equal_value(world, patches, start):
    world.write("up.other", "LIMIT = 8\nFLAG = None\nNINE = 9")
    patches.replace("up.m:LIMIT", by=9, why="test")
    patches.replace("up.m:FLAG", why="test")("a string")
    user, other = start("up.user", "up.other")
    assert (user.MOST, user.LIMIT, user.FLAG, other.LIMIT, other.FLAG) == (9, 9, "a string", 8, None)
    patches.revert()
    assert (user.MOST, user.LIMIT, user.FLAG, other.NINE) == (8, 8, None, 9)


def test_a_patch_keeps_its_own_handle_on_the_original(world):
    plugin = world.load(
        "plugin",
        """
        from graft import Registry
        from up.m import f as fallback

        patches = Registry("plugin")
        patches.activate()

        @patches.replace("up.m:f", why="test")
        def f():
            return "new over " + fallback()
        """,
    )
    assert world.load("up.user").renamed() == "new over old"
    plugin.patches.revert()
    assert plugin.f() == "new over old"


def test_a_lazy_replacement_keeps_its_handle_while_what_it_imports_is_patched(world, patches, start):
    world.write("heavy", "import up.api\nfrom up.m import f as fallback\ndef f(): return 'new over ' + fallback()")
    patches.replace("up.m:f", by="heavy:f", why="test")
    m, api = start("up.m", "up.api")
    assert m.f() == api.f() == "new over old"


def test_patching_wakes_no_lazy_module(world, patches, monkeypatch):
    woken = []

    class Touchy(ModuleType):
        def __getattribute__(self, name):
            woken.append(name)
            return super().__getattribute__(name)

    m = world.load("up.m")
    m.__getattr__ = woken.append
    patches.replace("up.m:f", by=lambda: "new", why="test")
    patches.replace("up.m:LIMIT", by=9, why="test")
    patches.edit("up.m:g", old="'g'", new="'edited'", why="test")
    patches.wrap("up.user:renamed", by=lambda original: original(), why="test")
    with monkeypatch.context() as context:
        context.setitem(sys.modules, "touchy", Touchy("touchy"))
        patches.activate()
        patches.revert()
    assert woken == []
    assert "up.user" not in sys.modules


def test_a_target_behind_a_lazy_loader_is_patched_when_it_wakes(patches):
    spec = importlib.util.find_spec("up.m")
    spec.loader = importlib.util.LazyLoader(spec.loader)
    m = sys.modules["up.m"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(m)
    patches.replace("up.m:f", by=lambda: "new", why="test")
    patches.activate()
    assert type(m) is not ModuleType
    assert m.f() == "new"


def test_one_replacement_of_several_targets_is_reverted_to_each(world, patches):
    user, m = world.load("up.user"), world.load("up.m")
    before = dict(vars(user)), dict(vars(m))

    def nothing(): ...

    class Stub: ...

    for name, by in {"f": nothing, "g": nothing, "A": Stub, "B": Stub}.items():
        patches.replace(f"up.m:{name}", by=by, why="test")
    patches.activate()
    assert (user.f(), user.g(), user.A, user.B) == (None, None, Stub, Stub)
    patches.revert()
    assert (vars(user), vars(m)) == before


def test_two_functions_can_change_places(world, patches):
    user, m = world.load("up.user"), world.load("up.m")
    patches.replace("up.m:f", by="up.m:g", why="test")
    patches.replace("up.m:g", by="up.m:f", why="test")
    patches.activate()
    assert (m.f(), m.g(), user.f(), user.g()) == ("g", "old", "g", "old")
    patches.revert()
    assert (m.f(), m.g(), user.f(), user.g()) == ("old", "g", "old", "g")


def test_what_still_holds_the_original_can_be_pickled(world, patches):
    m = world.load("up.m")
    kept = [m.f, m.A, m.A()]
    patches.replace("up.m:f", by=lambda: "new", why="test")
    patches.replace("up.m:A", by=type("New", (), {}), why="test")
    patches.activate()
    function, cls, instance = pickle.loads(pickle.dumps(kept))
    assert (function, cls, type(instance)) == (kept[0], kept[1], kept[1])
    patches.revert()
    assert (m.f.__qualname__, m.A.__qualname__) == ("f", "A")
