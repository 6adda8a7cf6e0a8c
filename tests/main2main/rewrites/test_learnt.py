"""What is gone, or holds something else, is replaced as upstream replaced it."""

import pytest

from tests.main2main.rewrites.pairs import GUARD, Pair

HELPER = Pair(
    {
        "vllm/envs.py": "",
        "vllm/core.py": "def is_exact():\n    return bool(1)\n",
        "vllm/user.py": "from vllm.core import is_exact\n\ndef mode():\n    return 1 if is_exact() else 2\n",
    },
    {
        "vllm/envs.py": "EXACT = True\n",
        "vllm/core.py": "",
        "vllm/user.py": "from vllm import envs\n\ndef mode():\n    return 1 if envs.EXACT else 2\n",
    },
)
LAYER = """
    class Layer:
        def forward(self):
            return sum({read})

    def bind(layer, cache):
        layer.cache = {value}
    """
UNWRAPPED = Pair(LAYER.format(value="[cache]", read="self.cache[0]"), LAYER.format(value="cache", read="self.cache"))
READER = """
    from vllm.core import Layer, bind

    class Mine(Layer):
        def show(self):
            bind(self, (1, 2))
            print({})

    Mine().show()
    """
SPECS = Pair("class Full: ...\n\n\nclass Ring:\n    size = 4\n", "class Full: ...\n")


def test_a_removed_helper_gives_way_to_upstreams_expression():
    HELPER.rewrites(
        "from vllm.core import is_exact\n\nprint(not is_exact())\n", "from vllm import envs\n\nprint(not envs.EXACT)\n"
    )


def test_a_module_name_that_is_taken_gets_an_alias():
    HELPER.rewrites(
        "from vllm.core import is_exact\n\nenvs = 1\nprint(is_exact(), envs)\n",
        "from vllm import envs as vllm_envs\n\nenvs = 1\nprint(vllm_envs.EXACT, envs)\n",
    )


def test_a_use_that_upstream_has_no_example_of_is_left():
    HELPER.leaves("from vllm.core import is_exact\n\nprint(is_exact(), is_exact)\n", "no one replacement")


def test_the_release_keeps_the_helper():
    HELPER.shims(
        "from vllm.core import is_exact\n\nprint(is_exact())\n",
        """
        from vllm import envs

        try:
            from vllm.core import is_exact
        except ImportError:
            is_exact = None

        if is_exact is not None:
            print(is_exact())
        else:
            print(envs.EXACT)
        """,
    )


def test_arguments_find_their_places_with_the_parentheses_that_they_need():
    user = "def blocks(size):\n    return {}\n"
    Pair("def half(value):\n    return value // 2\n\n" + user.format("half(size)"), user.format("size >> 1")).rewrites(
        "from vllm.core import half\n\nprint(3 * half(4 + 4))\n", "print(3 * ((4 + 4) >> 1))\n"
    )


def test_a_decorator_goes_as_upstreams_did():
    pair = Pair("def marked(cls):\n    return cls\n\n@marked\nclass Output: ...\n", "class Output: ...\n")
    pair.rewrites(
        "from vllm.core import Output, marked\n\n@marked\nclass Mine(Output): ...\n\nprint(Mine.__name__)\n",
        "from vllm.core import Output\n\nclass Mine(Output): ...\n\nprint(Mine.__name__)\n",
    )


def test_a_subscript_goes():
    UNWRAPPED.rewrites(READER.format("self.cache[0]"), READER.format("self.cache"))


def test_another_kind_of_value_needs_the_plugins_guard():
    UNWRAPPED.leaves(READER.format("self.cache[0]"), "configure a `guard`", release=True)
    after = READER.format('self.cache[0] if vllm_version_is("1.0.0") else self.cache')
    after = after.replace("bind\n", "bind\n\n    from vllm_toy.utils import vllm_version_is\n")
    UNWRAPPED.shims(READER.format("self.cache[0]"), after, guard=GUARD)


def test_an_attribute_that_merely_took_anothers_place_is_not_trusted():
    base = (
        "class Base:\n    def __init__(self):\n        {}\n\n    def needed(self):\n        return len(self.{}) > 0\n"
    )
    pair = Pair(base.format("self.sizes = sorted([2, 1])", "sizes"), base.format("self.by_mode = {}", "by_mode"))
    pair.leaves("from vllm.core import Base\n\nprint(Base().sizes)\n", "no one replacement")


def test_the_plugin_stores_an_argument_that_its_base_no_longer_does():
    base = "class Base:\n    def __init__(self, runner):\n        self.size = len(runner)\n"
    code = """
        from vllm.core import Base

        class Mine(Base):
            def __init__(self, runner):
                super().__init__(runner){}
                print(self.runner)

        Mine("abc")
        """
    Pair(base + "        self.runner = runner\n", base).suits_both(
        code.format(""), code.format("\n                self.runner = runner")
    )


def test_a_class_that_only_the_release_has_becomes_optional():
    SPECS.shims(
        "from vllm.core import Full, Ring\n\nprint(isinstance(Full(), (Ring, Full)), not isinstance(1, Ring))\n",
        """
        from vllm.core import Full

        try:
            from vllm.core import Ring
        except ImportError:
            Ring = None

        print(isinstance(Full(), (Ring or (), Full)), not (Ring is not None and isinstance(1, Ring)))
        """,
    )


def test_a_class_that_the_plugin_needs_is_left():
    SPECS.leaves("from vllm.core import Ring\n\nprint(Ring())\n", "no one replacement", release=True)


def test_an_unused_one_line_helper_is_inlined():
    group = "def group():\n    return [1, 2]\n"
    pair = Pair(group + "\ndef group_size(extra):\n    return len(group()) + extra\n", group)
    pair.suits_both(
        "from vllm.core import group_size\n\nprint(2 * group_size(1))\n",
        "from vllm.core import group\n\nprint(2 * (len(group()) + 1))\n",
    )


@pytest.mark.parametrize(
    ("member", "use", "written_out"),
    [
        ("@property\n    def is_gated(self):", "not layer.is_gated", "not layer.gate is not None"),
        ("def is_gated(self):", "layer.is_gated()", "layer.gate is not None"),
    ],
)
def test_a_removed_one_line_member_is_inlined(member, use, written_out):
    kept = "class Layer:\n    gate = None\n"
    code = "from vllm.core import Layer\n\nlayer = Layer()\nprint({})\n"
    Pair(f"{kept}\n    {member}\n        return self.gate is not None\n", kept).suits_both(
        code.format(use), code.format(written_out)
    )


def test_a_member_whose_expression_is_gone_too_is_left():
    old = "class Layer:\n    gate = 1\n\n    def is_gated(self):\n        return self.gate > 0\n"
    Pair(old, "class Layer: ...\n").leaves("from vllm.core import Layer\n\nLayer().is_gated()\n", "no one replacement")


def test_a_deprecated_function_gives_way_to_what_it_returned():
    old = """
        import warnings

        def shout(text, end):
            warnings.warn("deprecated", DeprecationWarning)
            return text.upper() + end
        """
    Pair(old, "").rewrites("from vllm.core import shout\n\nprint(shout('a', '!'))\n", "print('a'.upper() + '!')\n")


def test_an_attribute_that_upstream_keeps_replacing_by_one_value():
    def version(field, index):
        users = "".join(f"\ndef {name}(cache, context):\n    return cache[{index}]\n" for name in "abc")
        return f"class Context:\n    size = 1\n{field}{users}"

    code = "from vllm.core import Context\n\ncontext = Context()\nprint('xy'[{}], context.size)\n"
    Pair(version("    engine = 0\n", "context.engine"), version("", "0")).rewrites(
        code.format("context.engine"), code.format("0")
    )


def test_a_removed_default_gives_way_to_upstreams():
    build = "def build({}):\n    return len(dict(state=state))\n"
    old, new = build.format("state: dict = EMPTY"), build.format("state: dict | None = None")
    pair = Pair(f"EMPTY = {{}}\n\n{old}", new)
    pair.rewrites(f"from vllm.core import EMPTY\n\n{old}\nprint(build())\n", f"{new}\nprint(build())\n")
    pair.leaves("from vllm.core import EMPTY\n\ndef build(state=EMPTY):\n    return len(state)\n", "use of `EMPTY`")


def test_a_renamed_attribute_of_another_type_is_left():
    def version(name, kind):
        constructor = f"    def __init__(self, {name}: {kind}):\n        self.{name} = {name}\n"
        return f"class Runner:\n{constructor}\n    def count(self):\n        return len(self.{name})\n"

    code = "from vllm.core import Runner\n\ndef first(runner: Runner):\n    return runner.attn_builders[0]\n"
    Pair(version("attn_builders", "list[str]"), version("attn_groups", "list[list[str]]")).leaves(code, "but holds")


RUNNER = """
    class Runner:
        def __init__(self):
            self.size = 1
            {}

        def step(self):
            mode = "graph"
            {}
            return mode
    """
BRANCH = 'if self.calibrate:\n                mode = "eager"'
CALIBRATING = """
    from vllm.core import Runner

    class Mine(Runner):
        def go(self, mode):
            # Calibration cannot be captured.
            if self.calibrate:
                mode = "eager"
            return mode

    print(Mine().go("graph"))
    """


def test_a_branch_on_a_removed_flag_goes_as_upstreams_did():
    pair = Pair(RUNNER.format("self.calibrate = False", BRANCH), RUNNER.format("", ""))
    start, end = CALIBRATING.index("# Calibration"), CALIBRATING.index("return mode")
    pair.rewrites(CALIBRATING, CALIBRATING[:start] + CALIBRATING[end:])
    pair.leaves(CALIBRATING.replace('"eager"', '"mine"'), "no one replacement")
    pair.leaves(CALIBRATING + "\n    def turn_on(runner):\n        runner.calibrate = True\n", "no one replacement")
    pair.leaves(CALIBRATING, "no one replacement", release=True)


def test_a_branch_stays_if_upstream_tests_something_else_there():
    pair = Pair(RUNNER.format("self.calibrate = False", BRANCH), RUNNER.format("", "mode = mode * self.size"))
    pair.leaves(CALIBRATING, "no one replacement")


def test_an_assignment_goes_only_if_nothing_reads_it():
    line = "        self.span = float(envs.SPAN)\n"
    layer = "from vllm import envs\n\nclass Layer:\n    def __init__(self):\n        self.size = envs.SIZE\n"
    pair = Pair(
        {"vllm/envs.py": "SIZE = 1\nSPAN = 200\n", "vllm/core.py": layer + line},
        {"vllm/envs.py": "SIZE = 1\n", "vllm/core.py": layer},
    )
    code = layer.replace("Layer", "Mine") + "{}\nprint(Mine().{})\n"
    pair.rewrites(code.format(line, "size"), code.format("", "size"))
    pair.leaves(code.format(line, "span"), "no one replacement")


WORKER = """
    class Spec:
        def __init__(self, layout):
            {}

    class Worker:
        def __init__(self, spec: Spec, layout):
            self.spec = spec
            {}

        def register(self):
            return {}

    def run():
        return Worker(Spec(5), 5).register()
    """


def test_a_chain_gets_shorter_in_a_patch_of_the_function_where_upstreams_did():
    store = "self.layout = layout"
    pair = Pair(WORKER.format(store, "", "self.spec.layout"), WORKER.format("pass", store, "self.layout"))
    code = (
        "from vllm.core import Worker, run\n\ndef register(self):\n    return -{}\n\nWorker.register = register\n"
        "print(run())\n"
    )
    pair.rewrites(code.format("self.spec.layout"), code.format("self.layout"))
    own = "\ndef init(self, spec, layout):\n    self.spec = spec\n\nWorker.__init__ = init\n"
    _, result, _ = pair.apply(code.format("self.spec.layout") + own, release=False, guard=None)
    assert all(b"-self.spec.layout" in each for each in result.files.values())
