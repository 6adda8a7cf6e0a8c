"""When a patch is applied: whatever the order of imports, once the module is whole."""

import importlib.util
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import graft
from graft import PatchError


def states(registry):
    return [record.state for record in registry.status()]


@pytest.fixture
def hook(world):
    """A module through which upstream calls the test in the middle of its own import."""
    return world.load("hook", "call = lambda: None")


def test_activation_imports_neither_the_target_nor_the_replacement(world, patches):
    world.write("up.m", "class Model: ...")
    world.write("heavy", "import up.m\nclass Model(up.m.Model): ...")
    patches.replace("up.m:Model", by="heavy:Model", why="test")
    patches.activate()
    assert not {"up", "heavy"} & set(sys.modules)
    assert states(patches) == ["pending"]

    m = world.load("up.m")
    assert m.Model is sys.modules["heavy"].Model
    assert states(patches) == ["applied"]
    assert type(m.__loader__).__name__ == type(m.__spec__.loader).__name__ == "SourceFileLoader"


def test_a_half_imported_module_is_patched_once_it_has_finished(world, patches, hook):
    seen = []
    hook.call = lambda: (patches.activate(), seen.extend(states(patches)))
    world.write("up.m", "def f(): return 'early'\nimport hook\nhook.call()\ndef f(): return 'final'")
    patches.wrap("up.m:f", by=lambda original: original().upper(), why="test")
    from up.m import f

    assert (seen, f()) == (["pending"], "FINAL")
    assert type(sys.modules["up.m"].__spec__) is importlib.machinery.ModuleSpec


@pytest.mark.parametrize("half_imported", [True, False])
def test_an_import_that_cannot_be_patched_fails_every_time(world, patches, hook, half_imported):
    world.write("up.m", "import hook\nhook.call()")
    patches.replace("up.m:absent", by=print, why="test")
    hook.call = patches.activate
    if not half_imported:
        patches.activate()
    for _ in range(2):
        with pytest.raises(PatchError, match="has no 'absent'"):
            world.load("up.m")
    assert states(patches) == ["failed"]


def test_the_replacement_may_be_imported_before_its_target(world, patches):
    world.write("up.m", "class Model: ...")
    world.write("heavy", "from up.m import Model as Base\nclass Model(Base): ...")
    patches.replace("up.m:Model", by="heavy:Model", why="test")
    patches.activate()
    heavy = world.load("heavy")
    assert sys.modules["up.m"].Model is heavy.Model is not heavy.Base


def test_the_replacement_may_need_the_module_that_is_importing_its_target(world, patches):
    world.write("up.m", "def f(): return 'old'")
    world.write("up.outer", "from up.m import f\nWORD = 'new'")
    world.write("heavy", "from up.outer import WORD\ndef f(): return WORD")
    patches.replace("up.m:f", by="heavy:f", why="test")
    patches.activate()
    assert world.load("up.outer").f() == "new"


def test_a_probe_of_a_half_imported_module_waits_for_its_answer(world, patches):
    world.write("up.m", "def f(): return 'old'")
    world.write("up.outer", "from up.m import f\nFEATURE = True")
    patches.replace("up.m:f", by=lambda: "new", when=lambda: graft.has("up.outer:FEATURE"), why="test")
    patches.activate()
    assert world.load("up.outer").f() == "new"


def test_a_module_runs_once_and_a_reload_is_patched_again(world, patches, hook, start):
    runs = []
    hook.call = lambda: runs.append(1)
    world.write(
        "up.m", "import hook\nhook.call()\ndef f(): return 1\ndef g(): return 1\nclass C:\n def h(self): return 1"
    )
    world.write("up.user", "from up.m import f")
    patches.wrap("up.m:f", by=lambda original: original() + 1, why="test")
    patches.edit("up.m:g", old="1", new="2", why="test")
    patches.replace("up.m:C.h", by=lambda self: 2, why="test")
    m, user = start("up.m", "up.user")
    assert len(runs) == 1

    importlib.reload(m)
    assert (m.f(), m.g(), m.C().h(), user.f(), states(patches)) == (2, 2, 2, 2, ["applied"] * 3)
    patches.revert()
    assert (m.f(), m.g(), m.C().h(), user.f()) == (1, 1, 1, 1)


def test_threads_that_activate_and_import_at_once_all_see_each_patch_once(world, patches):
    modules = [f"up.m{i}" for i in range(12)]
    for module in modules:
        world.write(module, "import time\ntime.sleep(0.002)\ndef f(): return 0")
        world.write(f"by_{module[3:]}", f"import {module}\ndef f(original): return original() + 1")
        patches.wrap(f"{module}:f", by=f"by_{module[3:]}:f", why="test")
    world.load(modules[0])
    barrier = threading.Barrier(6)

    def work(offset):
        barrier.wait()
        patches.activate()
        return [importlib.import_module(module).f() for module in modules[offset:] + modules[:offset]]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(0, 12, 2))) == [[1] * 12] * 6


def test_a_module_that_another_thread_is_importing_is_patched_at_its_end(world, patches, hook):
    inside, activated = threading.Event(), threading.Event()
    hook.call = lambda: (inside.set(), activated.wait())
    world.write("up.m", "import hook\nhook.call()\ndef f(): return 'old'")
    patches.replace("up.m:f", by=lambda: "new", why="test")
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(lambda: importlib.import_module("up.m").f())
        inside.wait()
        patches.activate()
        activated.set()
        assert result.result() == "new"


def test_a_module_that_was_loaded_past_the_hook_is_not_reported_as_pending(world, patches):
    patches.replace("up.m:f", by=lambda: "new", why="test")
    patches.activate()
    spec = importlib.util.spec_from_file_location("up.m", world.write("up.m", "def f(): ..."))
    sys.modules["up.m"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["up.m"])
    assert states(patches) == ["failed"]


@pytest.mark.parametrize("module", ["graft", "graft.testing"])
def test_importing_graft_is_light_hooks_nothing_and_needs_no_fork(world, module):
    script = f"""
        import os, sys
        {"import pytest" if module == "graft.testing" else "import random"}
        del os.fork, os.register_at_fork  # as on Windows
        modules, finders = set(sys.modules), list(sys.meta_path)
        import {module}
        standard = sys.stdlib_module_names | {{"_missing_stdlib_info"}}  # which Python 3.15 leaves off its own list
        print({{name.partition(".")[0] for name in sys.modules.keys() - modules}} - standard)
        assert sys.meta_path == finders
    """
    assert world.run(script).stdout == "{'graft'}\n"
