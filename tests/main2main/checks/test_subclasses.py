import pytest

from main2main.findings import Severity
from tests.main2main.checks.tools import audit, check

BASE = "class Base:\n    def step(self, {0}): ...\n\n    def run(self):\n        self.step({1})\n"


@pytest.mark.parametrize(
    ("old", "new", "own", "mark"),
    [
        (("a", "1"), ("a, b", "1, 2"), "a", "!override-signature"),
        (("a", "1"), ("a, b=0", "1, b=2"), "a", "!override-signature"),
        (("a", "1"), ("a, b=0", "1"), "a", ""),
        (("a, b=0", "1"), ("a, b=0", "1, b=2"), "a", "!override-signature"),
        (("a", "1"), ("a, b", "1, 2"), "*args, **kwargs", ""),
        (("a", "1"), ("a, b", "1, b=2"), "a, **kwargs", ""),
        (("a, b", "1, 2"), ("a", "1"), "a, b", "!override-signature"),
        (("a, b", "1, 2"), ("a", "1"), "a, b=0", ""),
        (("a, b", "1, 2"), ("b, a", "2, 1"), "a, b", "!override-signature"),
        (("a: int", "1"), ("n: int", "1"), "a", ""),
        (("a: int", "1"), ("n: int", "n=1"), "a", "!override-signature"),
        (("a: int", "1"), ("batch: list", "[]"), "a", "!override-signature"),
    ],
)
def test_an_overrides_parameters(tmp_path, old, new, own, mark):
    plugin = f"from vllm.core import Base\nclass Toy(Base):\n    def step(self, {own}):  # {mark}\n        pass"
    check(tmp_path, BASE.format(*old), BASE.format(*new), plugin)


def test_a_method_that_only_passes_its_arguments_on(tmp_path):
    source = """
    class Op:
        def forward_oot(self, *args, **kwargs):
            return self.forward_native(*args, **kwargs)

        def forward_native(self, %s): ...
    """
    plugin = (
        "from vllm.core import Op\nclass Toy(Op):\n    def forward_oot(self, x):  # !override-signature\n        pass"
    )
    check(tmp_path, source % "x", source % "x, y", plugin)


def test_a_constructor_matters_only_if_upstream_calls_it(tmp_path):
    source = "class Base:\n    def __init__(self, %s): ..."
    check(
        tmp_path,
        source % "a",
        source % "a, b",
        """
        from vllm.core import Base

        class Registered(Base):
            def __init__(self, a):  # !override-signature
                pass

        class Private(Base):
            def __init__(self, a):
                pass

        Private(1)
        """,
    )


def test_an_override_of_a_renamed_and_of_a_removed_method(tmp_path):
    renamed, removed = check(
        tmp_path,
        BASE.format("", "") + "\n    def close(self): ...",
        BASE.format("", "").replace("step", "advance"),
        """
        from vllm.core import Base

        class Toy(Base):
            def step(self): ...  # !override-orphaned
            def close(self): ...  # !override-orphaned
            def helper(self): ...
        """,
    )
    assert (renamed.new, removed.new) == ("vllm.core.Base.advance", "")


def test_a_new_abstract_method(tmp_path):
    source = "from abc import ABC, abstractmethod\nclass Base(ABC):\n    size = 1\n"
    check(
        tmp_path,
        source,
        source + "    @abstractmethod\n    def wait(self): ...",
        """
        from vllm.core import Base

        class Lacks(Base): ...  # !abstract-added

        class Shared(Base): ...

        class Has(Shared):
            def wait(self): ...
        """,
    )


def test_a_new_hook_that_only_raises_counts_once_it_is_called(tmp_path):
    source = "class Base:\n    def start(self):\n        pass\n"
    hooks = "".join(f"    def {name}(self):\n        raise NotImplementedError\n" for name in ("seed", "unused"))
    plugin = "from vllm.core import Base\nclass Toy(Base): ...  # !abstract-added"
    [found] = check(tmp_path, source, source.replace("pass", "self.seed()") + hooks, plugin)
    assert (found.symbol, found.severity) == ("vllm.core.Base.seed", Severity.BREAK)


def test_an_attribute_that_only_upstreams_constructor_sets(tmp_path):
    source = "class Base:\n    def __init__(self):\n        self.a = 1\n%s\n    def run(self):\n        return self.%s"
    check(
        tmp_path,
        source % ("", "a"),
        source % ("        self.b = 2\n", "b"),
        """
        from vllm.core import Base

        class Alone(Base):  # !attribute-added
            def __init__(self):
                self.a = 1

        class Polite(Base):
            def __init__(self):
                super().__init__()

        def replacement(self):
            self.a = 3

        Base.__init__ = replacement  # !attribute-added
        """,
    )


def test_audit_finds_overrides_that_override_nothing(tmp_path):
    marked, unused = audit(
        tmp_path,
        BASE.format("", ""),
        """
        from typing import override
        from vllm.core import Base

        class Toy(Base):
            @override
            def walk(self): ...  # !override-orphaned
            def _run(self): ...  # !override-orphaned
            def _merely_unused(self): ...
            def _helper(self): ...
            def step(self):
                self._helper()
        """,
    )
    assert (marked.severity, unused.severity) == (Severity.BREAK, Severity.DRIFT)


def test_a_new_keyword_from_a_caller_that_the_plugin_overrides(tmp_path):
    plugin = "from vllm.core import Base\nclass Toy(Base):\n    def step(self, a): ...\n    def run(self): ..."
    check(tmp_path, BASE.format("a", "1"), BASE.format("a, b=0", "1, b=2"), plugin)


def test_a_base_from_another_plugin_may_override_anything(tmp_path):
    plugin = """
    from vllm.core import Base
    from vllm_other import Other

    class Toy(Other, Base):
        def go(self):
            self.step(1)
    """
    check(tmp_path, BASE.format("a", "1"), BASE.format("a, b", "1, 2"), plugin)


def test_a_new_argument_that_upstream_gives_by_position_from_afar(tmp_path):
    def upstream(parameters, arguments):
        engine = f"def turn(planner):\n    planner.plan({arguments})"
        return {"vllm/core.py": f"class Base:\n    def plan(self{parameters}): ...", "vllm/engine.py": engine}

    plugin = "from vllm.core import Base\nclass Toy(Base):\n    def plan(self):  # %s\n        pass"
    check(tmp_path / "a", upstream("", ""), upstream(", slowly=False", "busy()"), plugin % "!override-signature")
    check(tmp_path / "b", upstream("", ""), upstream(", slowly=False", ""), plugin % "")


def test_an_override_whose_base_left_the_family_that_is_still_called(tmp_path):
    source = """
    class Plain:
        def forward(self): ...

    class Base%s

    def run(impl):
        impl.forward(%s)
    """
    plugin = """
    from vllm.core import Base
    class Toy(Base):
        def forward(self):  # !override-orphaned
            pass
    """
    check(tmp_path, source % ("(Plain):\n        def forward(self): ...", ""), source % (": ...", "*()"), plugin)


def test_an_override_that_an_attribute_hides(tmp_path):
    old = "class Base:\n    def __init__(self):\n        pass\n\n    def apply(self): ..."
    new = "class Base:\n    def __init__(self):\n        self.apply: Callable = pick()"
    plugin = "from vllm.core import Base\nclass Toy(Base):\n    def apply(self):  # !override-orphaned\n        pass"
    check(tmp_path, old, new, plugin)


@pytest.mark.parametrize(
    ("call", "mark"),
    [
        ("Root.__init__(self)", "!attribute-added !attribute-added"),
        ("super(Theirs, self).__init__()", "!attribute-added !attribute-added"),
        ("super().__init__()", ""),
        ("Theirs.__init__(self)", ""),
        ("saved_init(self)", ""),
        ("Theirs.original_init(self)", ""),
        ("pass  # super().__init__() would fail here", "!attribute-added !attribute-added"),
    ],
)
def test_a_constructor_that_passes_over_one_of_its_bases(tmp_path, call, mark):
    source = """
    class Root:
        def __init__(self): ...

    class Toy(Root):
        def __init__(self):
            super().__init__()
            %s

        def run(self):
            return %s
    """
    plugin = f"""
    from vllm.core import Root, Toy as Theirs
    class Toy(Theirs):  # {mark}
        def __init__(self):
            {call}
    """
    check(tmp_path, source % ("pass", "1"), source % ("self.a, self.b = 1, 2", "1 if self.a else self.b"), plugin)


@pytest.mark.parametrize(("later", "severity"), [("pass", Severity.BREAK), ("self.on = True", Severity.DRIFT)])
def test_a_new_attribute_that_another_method_may_set_in_time(tmp_path, later, severity):
    source = """
    class Base:
        def __init__(self):
            %s

        def load(self):
            %s

        def run(self):
            if %s:
                pass
    """
    plugin = "from vllm.core import Base\nclass Toy(Base):  # !attribute-added\n    def __init__(self): ..."
    [found] = check(tmp_path, source % ("pass", "pass", "1"), source % ("self.on = False", later, "self.on"), plugin)
    assert found.severity is severity


def test_a_statement_taken_from_another_method_of_the_base(tmp_path):
    source = "class Base:\n    def forward_cuda(self, both):\n        first, second = %s\n        return first"
    plugin = """
    from vllm.core import Base
    class Toy(Base):
        def _split(self, both):
            first, second = both.chunk(2, dim=-1)  # !body-drift
            return second
    """
    [found] = check(tmp_path, source % "both.chunk(2, dim=-1)", source % "self.split(both, dim=-1)", plugin)
    assert found.new == "first, second = self.split(both, dim=-1)"


@pytest.mark.parametrize(("earlier", "severity"), [("1", Severity.BREAK), ("1, kind=2", Severity.DRIFT)])
def test_one_more_caller_that_passes_what_an_override_never_took(tmp_path, earlier, severity):
    old = {
        "vllm/core.py": "class Base:\n    def shape(self, size, kind=0): ...",
        "vllm/gpu.py": f"def allocate(backend):\n    backend.shape({earlier})",
    }
    new = {"vllm/wrapper.py": "def wrap(backend):\n    backend.shape(1, kind=2)"}
    plugin = (
        "from vllm.core import Base\nclass Toy(Base):\n    def shape(self, size):  # !override-signature\n        pass"
    )
    [found] = check(tmp_path / "afar", old, new, plugin)
    assert found.severity is severity
    inherited = old["vllm/core.py"] + "\n    def size(self):\n        self.shape(1, kind=2)"
    [found] = check(tmp_path / "inherited", old, inherited, plugin)
    assert found.severity is Severity.BREAK


@pytest.mark.parametrize(("call", "severity"), [("pass", Severity.DRIFT), ("self.helper()", Severity.BREAK)])
def test_a_removed_method_that_the_plugin_also_calls(tmp_path, call, severity):
    plugin = """
    from vllm.core import Base
    class Toy(Base):
        def helper(self): ...  # !override-orphaned
        def mine(self):
            self.helper()
    """
    old = f"class Base:\n    def helper(self): ...\n    def run(self):\n        {call}"
    [found] = check(tmp_path, old, "class Base:\n    def run(self):\n        pass", plugin)
    assert found.severity is severity


def test_a_constructor_that_upstream_calls_through_a_variable(tmp_path):
    def upstream(parameter, argument):
        builder = f"def build(platform):\n    device_cls = platform.pick()\n    return device_cls(group=1{argument})"
        return {"vllm/core.py": f"class Base:\n    def __init__(self, group{parameter}): ...", "vllm/build.py": builder}

    plugin = "from vllm.core import Base\nclass Toy(Base):\n    def __init__(self, group): ...  # !override-signature"
    check(tmp_path, upstream("", ""), upstream(", fused=False", ", fused=True"), plugin)


@pytest.mark.parametrize(("call", "mark"), [("pass", "!attribute-removed"), ("self.load()", "")])
def test_an_attribute_that_is_set_too_late_for_the_constructor(tmp_path, call, mark):
    source = "class Base:\n    def __init__(self):\n        %s\n\n    def load(self):\n        %s"
    plugin = f"""
    from vllm.core import Base
    class Toy(Base):
        def __init__(self):
            super().__init__()
            self.twice = 2 * self.length  # {mark}
    """
    check(tmp_path, source % ("self.length = 1", "pass"), source % (call, "self.length = 1"), plugin)
