import pytest

from tests.main2main.checks.tools import audit, check


@pytest.mark.parametrize(
    ("old", "new", "call"),
    [
        ("a", "a, b", "f(1)  # !call-param-added"),
        ("a", "a, b=0", "f(1)"),
        ("a, b=0", "a, b", "f(1, 2)"),
        ("a, b", "a", "f(1, 2)  # !call-param-removed"),
        ("a, b=0", "a", "f(1, b=2)  # !call-param-removed"),
        ("a, b=0", "a", "f(1)"),
        ("a, b=0", "a, **rest", "f(1, b=2)"),
        ("a, b=0", "a, *, b=0", "f(1, 2)  # !call-param-removed"),
        ("a, c=0", "a, b=0, c=0", "f(1, 2)  # !call-param-added"),
        ("a, c=0", "a, b=0, c=0", "f(1, c=2)"),
        ("a, b", "b, a", "f(1, 2)  # !call-param-removed"),
        ("a, b", "b, a", "f(b, a)"),
        ("a: int", "count: int", "f(1)"),
        ("a: int", "batch: list", "f(1)  # !call-param-added"),
        ("a", "a, b", "f(*arguments)"),
        ("a, b=0", "a", "partial(f, b=1)  # !call-param-removed"),
        ("a", "a, b", "partial(f, 1)"),
        ("a, b=0", "a", "options = {'b': 1}\nf(1, **options)  # !call-param-removed"),
        ("a", "a, b", "options = dict(a=1)\nf(**options)  # !call-param-added"),
        ("a", "a, b", "options = dict(a=1)\noptions.update(more)\nf(**options)"),
        ("a", "a, b", "options = dict(a=1)\nif more:\n    options['b'] = 2\nf(**options)"),
        ("a", "a, b", "f[grid](1)  # !call-param-added"),
    ],
)
def test_parameters(tmp_path, old, new, call):
    plugin = f"from functools import partial\nfrom vllm.core import f\n{call}"
    check(tmp_path, f"def f({old}): ...", f"def f({new}): ...", plugin)


def test_constructors_and_methods_across_both_repositories(tmp_path):
    source = "class Base:\n    def __init__(self, a%s): ...\n\n    def step(self, a%s): ..."
    check(
        tmp_path,
        source % ("", ""),
        source % (", b", ", b"),
        {
            "vllm_toy/middle.py": "from vllm import core\nclass Middle(core.Base): ...",
            "vllm_toy/user.py": """
            from .middle import Middle

            class Toy(Middle):
                def __init__(self):
                    super().__init__(1)  # !call-param-added
                    self.step(1)  # !call-param-added
                    Middle.step(self, 1, 2)

            Middle(1)  # !call-param-added
            Toy()
            """,
        },
    )


def test_fields(tmp_path):
    source = "from dataclasses import dataclass, field\n@dataclass\nclass Batch:\n    a: int\n    %s"
    [found] = check(
        tmp_path,
        source % "old: int",
        source % "b: int\n    c: int\n    d: list = field(default_factory=list)\n    e: int = field(init=False)",
        """
        from dataclasses import dataclass
        from vllm.core import Batch

        @dataclass
        class Toy(Batch):
            extra: int = 0

        Toy(a=1, old=2, extra=3)  # !field-removed
        """,
    )
    assert found.message == "`Batch` does not take `old`; it needs `b` and `c`."
    assert found.symbol == "vllm.core.Batch.old"


def test_registered_operators(tmp_path):
    source = "def _run(%s): ...\ndirect_register_custom_op(op_name='run', op_func=_run)\ndef run_twice(): ...\n"
    other = "def halt(): ...\ndirect_register_custom_op('halt', halt)\n"
    plugin = "import torch\ntorch.ops.vllm.halt()  # !symbol-removed\ntorch.ops.vllm.run(1)  # !call-param-added"
    check(tmp_path, source % "a" + other, source % "a, b", plugin)


def test_a_call_that_is_meant_for_the_plugins_own_replacement(tmp_path):
    plugin = "from vllm import core\ndef mine(a, b=0): ...\ncore.f = mine\ncore.f(1, b=2)"
    check(tmp_path, "def f(a, b=0): ...", "def f(a): ...", plugin)


def test_audit(tmp_path):
    source = "def f(a): ...\n@magic\ndef g(a): ..."
    audit(tmp_path, source, "from vllm.core import f, g\nf(1)\nf()  # !call-param-added\ng(1, 2)")


def test_a_method_whose_name_points_to_one_class(tmp_path):
    source = "class Manager:\n    def find_longest_hit(self, {0}): ...\n\n    def find(self, {0}): ..."
    plugin = "def f(thing):\n    thing.find(a=1)\n    thing.find_longest_hit(a=1)  # !call-param-removed"
    check(tmp_path, source.format("a"), source.format("b"), plugin)


def test_a_call_with_a_fallback_for_the_other_signature(tmp_path):
    plugin = "from vllm.core import f\ntry:\n    f(1)\nexcept TypeError:\n    f(1, 2)"
    check(tmp_path, "def f(a): ...", "def f(a, b): ...", plugin)


def test_an_attribute_that_isinstance_narrows(tmp_path):
    source = "class Eagle:\n    def draft(self, %s): ..."
    plugin = """
    from vllm.core import Eagle

    def f(runner):
        runner.helper.draft(1)
        assert isinstance(runner.helper, (Eagle, Other))
        runner.helper.draft(1)  # !call-param-added
    """
    check(tmp_path, source % "a", source % "a, b", plugin)


def test_a_receiver_of_several_classes_is_the_one_that_the_call_suits(tmp_path):
    plugin = """
    from vllm.core import Theirs
    class Mine:
        def propose(self, a, b, c): ...
    class Runner:
        def __init__(self, own):
            if own:
                self.drafter = Mine()
            else:
                self.drafter = Theirs()
        def run(self):
            self.drafter.propose(1, 2, 3)
            self.drafter.propose(1)  # !call-param-added
    """
    source = "class Theirs:\n    def propose(self, %s): ..."
    check(tmp_path, source % "a", source % "count, a", plugin)


def test_a_replaced_class_whose_module_moved(tmp_path):
    source = "class Cache:\n    def __init__(self, size):\n        self.size = size\n        self.used = 0\n"
    plugin = """
    import vllm.core  # !module-moved
    from vllm.core import Cache  # !module-moved
    class Mine:
        def __init__(self, size, block): ...
    vllm.core.Cache = Mine  # !module-moved
    Cache(1, block=8)
    """
    check(tmp_path, source, {"vllm/core.py": None, "vllm/caches.py": source}, plugin)


def test_a_call_of_a_class_whose_constructor_the_plugin_replaces(tmp_path):
    plugin = """
    from vllm.core import Handler
    def mine(self, factor): ...
    Handler.__init__ = mine
    Handler(factor=2)
    """
    source = "class Handler:\n    def __init__(self, %s): ..."
    check(tmp_path, source % "factor", source % "chunk", plugin)
