"""Declaring, activating and reverting; conflicts, conditions and errors."""

import functools
import inspect
import pickle

import pytest

from graft import PatchError


@pytest.fixture
def m(world):
    world.write("up.api", "from up.m import forward")
    return world.load(
        "up.m", "def forward(x, scale=1): return [x]\ndef other(): return 'old'\nclass C:\n def h(self): ..."
    )


def adding(tag):
    return lambda original, *args, **kwargs: [*original(*args, **kwargs), tag]


def states(registry):
    return [record.state for record in registry.status()]


def test_activate_twice_applies_once_and_again_after_revert(patches, m):
    original = m.forward
    patches.wrap("up.m:forward", by=adding("a"), why="test")
    assert states(patches) == ["pending"]
    for _ in range(2):
        patches.activate()
        patches.activate()
        assert m.forward(0) == [0, "a"]
        patches.revert()
        assert m.forward is original


def test_revert_stops_patching_imports(world, patches):
    patches.replace("up.late:f", by=lambda: "new", why="test")
    patches.activate()
    patches.revert()
    assert world.load("up.late", "def f(): return 'old'").f() == "old"


def test_wrappers_nest_in_declared_order_whatever_the_order_of_activation(world, m):
    api = world.load("up.api")
    first, second, third = (world.registry(name) for name in "abc")
    first.wrap("up.api:forward", by=adding("a"), why="test")
    second.wrap("up.m:forward", by=adding("b"), why="test")
    third.replace("up.m:forward", by=lambda x, scale=1: ["replaced"], why="test")
    for registry in (second, third, first):
        registry.activate()
    assert m.forward(0) == api.forward(0) == ["replaced", "a", "b"]
    first.revert()
    assert m.forward(0) == api.forward(0) == ["replaced", "b"]
    third.revert()
    assert m.forward(0) == api.forward(0) == [0, "b"]


@pytest.mark.parametrize("rival", ["replace", "edit"])
def test_a_replacement_conflicts_with_a_rival_and_the_error_names_both(world, m, rival):
    world.load("up.api")
    ours, theirs = world.registry("ours"), world.registry("theirs")
    ours.replace("up.m:forward", by=lambda x, scale=1: "ours", why="test")
    if rival == "replace":
        theirs.replace("up.api:forward", by=lambda x, scale=1: "theirs", why="test")
    else:
        theirs.edit("up.api:forward", old="[x]", new="'theirs'", why="test")
    ours.activate()
    with pytest.raises(PatchError) as error:
        theirs.activate()
    assert ours.status()[0].declared in error.value.cause
    assert theirs.status()[0].declared in error.value.cause
    assert m.forward(0) == "ours"


def test_replacing_a_class_does_not_lose_a_patch_of_its_method(world, patches, m):
    patches.replace("up.m:C.h", by=lambda self: "patched", why="test")
    patches.activate()
    with pytest.raises(PatchError, match="would lose the replace at"):
        patches.replace("up.m:C", by=type("Unrelated", (), {}), why="test")


def test_a_patch_that_other_code_overwrote_is_reported(patches, m):
    patches.replace("up.m:other", by=lambda: "new", why="test")
    patches.activate()
    m.other = print
    assert states(patches) == ["failed"]
    patches.revert()
    assert m.other is print


@pytest.mark.parametrize(
    "source",
    [
        "def new(): return old()",
        "def new(old=old): return old()",
        "def new(*, old=old): return old()",
        "new = functools.partial(old)",
        "new = functools.cache(old)",
        "new = (lambda kept: lambda: kept())(old)",
        "def make(kept):\n return lambda: kept() or unset\n unset = 0\nnew = make(old)",
    ],
)
def test_a_patch_that_other_code_still_calls_counts_as_applied(world, patches, m, source):
    patches.replace("up.m:other", by=lambda: "new", why="test")
    patches.activate()
    m.other = world.load("theirs", f"import functools\nfrom up.m import other as old\n{source}").new
    assert (m.other(), states(patches)) == ("new", ["applied"])


def test_a_failed_activation_leaves_nothing_applied_and_reports_every_failure(world, patches, m):
    api = world.load("up.api")
    before = dict(vars(m)), dict(vars(api)), m.other.__code__
    patches.wrap("up.m:forward", by=adding("a"), why="test")
    patches.edit("up.m:other", old="'old'", new="'new'", why="test")
    patches.replace("up.late:f", by=lambda: "new", why="test")
    patches.replace("up.m:gone", by=print, why="test")
    patches.replace("builtins:int.bit_length", by=lambda self: 0, why="test")
    for _ in range(2):
        with pytest.raises(PatchError, match="gone") as error:
            patches.activate()
    assert "immutable type" in error.value.__notes__[0]
    assert (vars(m), vars(api), m.other.__code__) == before
    assert states(patches) == ["pending"] * 3 + ["failed"] * 2
    assert world.load("up.late", "def f(): return 'old'").f() == "old"


def test_an_error_names_the_target_the_nearest_name_and_the_declaration(patches, m):
    line = inspect.currentframe().f_lineno + 1
    patches.replace("up.m:forwards", by=print, why="test")
    with pytest.raises(PatchError) as error:
        patches.activate()
    expected = (
        f"cannot patch up.m:forwards: up.m has no 'forwards'; did you mean 'forward'?\n  declared at {__file__}:{line}"
    )
    assert str(error.value) == str(pickle.loads(pickle.dumps(error.value))) == expected


def test_an_error_in_the_replacement_s_import_is_the_cause(world, patches, m):
    world.write("heavy", "1 / 0")
    patches.replace("up.m:other", by="heavy:other", why="test")
    with pytest.raises(PatchError, match="ZeroDivisionError") as error:
        patches.activate()
    assert isinstance(error.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    ("original", "replacement", "fits"),
    [
        ("x, y=1", "x, y=2, z=3", True),
        ("x, y=1, *, k", "*args, **kwargs", True),
        ("x, y=1", "x, *args, **kwargs", True),
        ("x, /", "renamed", True),
        ("x, *, k", "x, k", True),
        ("x, y=1", "x", False),
        ("x, y=1", "x, y", False),
        ("x", "x, extra", False),
        ("x", "renamed", False),
        ("x, y", "y, x", False),
        ("x, y", "x, *, y", False),
        ("x, y=1", "x, **kwargs", False),
        ("x, y=1", "x, z=0, *args, **kwargs", False),
        ("x", "x, /", False),
        ("x, *args", "x, y=1", False),
        ("x, **kwargs", "x", False),
    ],
)
@pytest.mark.parametrize("action", ["replace", "wrap"])
def test_a_patch_must_take_every_call_of_the_original(world, patches, original, replacement, fits, action):
    world.load("up.sig", f"def f({original}): ...")
    world.write("mine", f"def replace({replacement}): ...\ndef wrap(original, {replacement}): ...")
    getattr(patches, action)("up.sig:f", by=f"mine:{action}", why="test")
    (record,) = patches.diagnose()
    assert record.state == ("applied" if fits else "failed")
    assert fits or (f"({original})" in record.reason and f"({replacement})" in record.reason)


def test_functools_wraps_does_not_hide_a_misfit(patches, m):
    patches.replace("up.m:forward", by=functools.wraps(m.forward)(lambda x: x), why="test")
    with pytest.raises(PatchError, match="'scale'"):
        patches.activate()


def test_a_wrapper_under_functools_wraps_keeps_its_own_parameters(patches, m):
    plain = m.forward(2)
    wrapper = functools.wraps(m.forward)(lambda original, *args, **kwargs: [original(*args, **kwargs)])
    patches.wrap("up.m:forward", by=wrapper, why="test")
    patches.activate()
    assert m.forward(2) == [plain]


def test_when_skips_a_patch_even_of_a_missing_target(patches, m):
    patches.replace("up.m:gone", by="nowhere:f", when=lambda: False, why="test")
    patches.replace("up.gone:f", by="nowhere:f", when=lambda: False, why="test")
    patches.activate()
    assert states(patches) == [record.state for record in patches.diagnose()] == ["skipped"] * 2


def test_graft_disable_takes_globs(patches, m, monkeypatch):
    monkeypatch.setenv("GRAFT_DISABLE", "nothing:*, up.*:for*,")
    patches.wrap("up.m:forward", by=adding("a"), why="test")
    patches.replace("up.m:other", by=lambda: "new", why="test")
    patches.activate()
    assert (m.forward(0), m.other()) == ([0], "new")
    assert "GRAFT_DISABLE" in patches.status()[0].reason


@pytest.mark.parametrize(
    ("target", "terms", "error", "message"),
    [
        ("up.m.forward", {"why": "test"}, PatchError, "not of the form"),
        ("up.m:forward", {"why": "test", "by": "mine.f"}, PatchError, "not of the form"),
        ("up.m:forward", {"why": " "}, PatchError, "`why` is empty"),
        ("up.m:forward", {"why": ("a stray comma",)}, PatchError, "is not a string"),
        ("up.m:forward", {"why": "test", "when": False}, PatchError, "must be a function"),
        ("up.m:forward", {"why": "test", "versions": 0.33}, PatchError, "must be a specifier"),
        ("up.m:forward", {}, TypeError, "needs `why`"),
        ("up.m:forward", {"why": "test", "version": "<1"}, TypeError, "takes no 'version'"),
    ],
)
def test_a_bad_declaration_is_refused_at_once(patches, target, terms, error, message):
    with pytest.raises(error, match=message):
        patches.replace(target, **terms)


def test_a_forgotten_at_sign_is_a_failure(patches, m):
    patches.replace("up.m:other", why="test")
    assert states(patches) == ["failed"]
    with pytest.raises(PatchError, match="write `@` before it, or pass `by`"):
        patches.activate()


def test_a_definition_may_activate_the_registry_that_it_is_being_added_to(world, m):
    source = """
        from graft import Registry
        patches = Registry("toy")

        @patches.replace("up.m:other", why="test")
        def other(unused=patches.activate()): return "new"
    """
    assert (states(world.load("plugin", source).patches), m.other()) == (["applied"], "new")


def test_the_entry_point_s_fixture_applies_a_registry_for_one_test(world, m):
    world.write(
        "test_toy",
        """
        from graft import Registry
        from up import m

        patches = Registry("toy")
        patches.replace("up.m:other", by=lambda: "new", why="test")

        def test_with(apply_patches):
            apply_patches(patches)
            assert m.other() == "new"

        def test_without():
            assert m.other() == "old"
        """,
    )
    script = "import pytest\nraise SystemExit(pytest.main(['-p', 'graft', 'test_toy.py']))"
    assert "2 passed" in world.run(script, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1").stdout
