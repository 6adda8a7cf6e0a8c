import pytest

from tests.main2main.rewrites.pairs import GUARD, Pair, output


def build(old, new, result="size, depth", callers=("", "")):
    """A function whose parameters change, and upstream's own call of it."""

    def text(parameters, arguments):
        caller = f"\n\ndef run(config):\n    return build({arguments})\n" if arguments else ""
        return f"def build({parameters}):\n    return {result}\n{caller}"

    return Pair(text(old, callers[0]), text(new, callers[1]))


def plugin(arguments):
    return f"from vllm.core import build\n\nprint(build({arguments}))\n"


@pytest.mark.parametrize(
    ("old", "new", "before", "after"),
    [
        ("size, depth, pin=False", "size, depth", "1, 2, pin=True", "1, 2"),
        ("size, pin, depth", "size, depth", "1, True, 2", "1, 2"),
        ("size, pin, depth=0", "size, depth=0", "1, True, depth=2", "1, depth=2"),
        ("size, depth", "size, *, depth", "1, 2", "1, depth=2"),
        ("size, depth=0", "size, pin=False, depth=0", "1, 2", "1, depth=2"),
        ("size, depth", "depth, size", "1, 2", "size=1, depth=2"),
        ("size, depth, pin=False", "size, depth", "1, pin=True, **{'depth': 2}", "1, **{'depth': 2}"),
    ],
)
def test_arguments_follow_parameters(old, new, before, after):
    build(old, new).rewrites(plugin(before), plugin(after))


def test_a_renamed_keyword():
    pair = Pair("def build(size):\n    return size + 1\n", "def build(length):\n    return length + 1\n")
    pair.rewrites(plugin("size=1"), plugin("length=1"))


def test_layout_and_comments_are_kept():
    build("size, pin, depth", "size, depth").rewrites(
        plugin("\n    # Rows.\n    1,  # at least\n    True,  # pinned\n    (2),\n"),
        plugin("\n    # Rows.\n    1,  # at least\n    (2),\n"),
    )


def test_a_call_that_gets_too_wide_is_spread():
    long = repr("x" * 97)
    pair = build("size, depth", "size, depth, eager", callers=("1, 2", "1, 2, False"))
    pair.rewrites(plugin(f"{long}, 2"), plugin(f"\n    {long},\n    2,\n    False,\n"))


def test_a_dataclass_field_goes():
    fields = "from dataclasses import dataclass\n\n@dataclass\nclass Batch:\n    size: int\n"
    code = "from vllm.core import Batch\n\nprint(Batch(size=1REST).size)\n"
    Pair(fields + "    blocks: int\n", fields).rewrites(code.replace("REST", ", blocks=2"), code.replace("REST", ""))


def test_a_keyword_goes_from_a_partial():
    code = "from functools import partial\n\nfrom vllm.core import build\n\nprint(partial(build, 1REST)(2))\n"
    build("size, depth, pin=0", "size, depth").rewrites(code.replace("REST", ", pin=1"), code.replace("REST", ""))


def test_a_new_argument_is_a_variable_of_its_name():
    code = "from vllm.core import build\n\ndef go(eager):\n    return build(1, REST2)\n\nprint(go(True))\n"
    build("size, depth", "size, eager, depth").rewrites(code.replace("REST", ""), code.replace("REST", "eager, "))


def test_a_variable_that_may_be_unset_is_not_used():
    code = "from vllm.core import build\n\ndef go(x):\n    if x:\n        eager = 1\n    return build(1, 2)\n"
    build("size, depth", "size, depth, eager").leaves(code, "no one value for the new `eager`")


def test_a_new_argument_is_learnt_in_the_plugins_words():
    code = "from vllm.core import build\n\ndef go(own):\n    return build(own, 2REST)\n\nprint(go(1))\n"
    pair = build("size, depth", "size, depth, eager", callers=("config, 0", "config, 0, config.real"))
    pair.rewrites(code.replace("REST", ""), code.replace("REST", ", own.real"))


def test_a_value_that_only_upstream_has_is_not_borrowed():
    build("size, depth", "size, depth, eager", callers=("1, 2", "1, 2, config.eager")).leaves(
        plugin("3, 4"), "`config`"
    )


def test_a_keyword_that_gave_way_to_another_is_left():
    pair = build("size, depth, off=False", "size, depth, modes=None", callers=("1, 2, off=True", "1, 2, modes={3}"))
    pair.leaves(plugin("1, 2, off=True"), "`modes` may have taken the place of `off`")


def test_an_argument_with_an_effect_is_not_dropped():
    build("size, depth, pin=0", "size, depth").leaves(plugin("1, 2, pin=[1].pop()"), "may have an effect")


def test_keywords_suit_both_revisions():
    build("size, depth=0", "size, pin=False, depth=0").suits_both(plugin("1, 2"), plugin("1, depth=2"))


def test_a_constant_holds_the_probe():
    build("size, depth, pin", "size, depth").shims(
        plugin("1, 2, True"),
        """
        import inspect

        from vllm.core import build

        _BUILD_TAKES_PIN = "pin" in inspect.signature(build).parameters

        if _BUILD_TAKES_PIN:
            print(build(1, 2, True))
        else:
            print(build(1, 2))
        """,
    )


def test_a_call_in_a_comprehension_is_guarded_where_it_stands():
    build("size, depth, pin", "size, depth").shims(
        "from vllm.core import build\n\nprint([build(n, 2, 0) for n in (1, 2)])\n",
        """
        from vllm.core import build

        from vllm_toy.utils import vllm_version_is

        print([build(n, 2, 0) if vllm_version_is("1.0.0") else build(n, 2) for n in (1, 2)])
        """,
        guard=GUARD,
    )


def test_no_guard_goes_into_a_compiled_kernel():
    code = "import triton\nfrom vllm.core import build\n\n@triton.jit\ndef kernel():\n    build(1, 2, True)\n"
    build("size, depth, pin", "size, depth").leaves(code, "compiled kernel", release=True, guard=GUARD)


def test_data_that_the_callee_acted_on_is_not_dropped():
    pair = Pair("def build(size, skip=()):\n    return size, skip\n", "def build(size):\n    return size, ()\n")
    pair.leaves(plugin("1, skip=['talker.']"), "given in another way")
    pair.rewrites(plugin("1, skip=()"), plugin("1"))


@pytest.mark.parametrize(("old", "new"), [("keep: bool = True", "drop: bool = False"), ("keep: bool", "drop: bool")])
def test_a_flag_that_is_only_handed_on_may_have_been_inverted(old, new):
    def version(parameter, test, value):
        name = parameter.partition(":")[0]
        return f"""
            def inner({parameter}):
                return {test}

            def build({parameter}):
                return inner({name}={name})

            def run():
                return build({name}={value})
            """

    pair = Pair(version(old, "keep", True), version(new, "not drop", "bool(spare)").replace("run()", "run(spare)"))
    pair.leaves(plugin("keep=False"), "may have taken the place" if "=" in new else "`spare`")


def test_a_new_argument_is_not_read_from_what_a_replaced_constructor_would_have_set():
    def version(parameter, argument):
        return f"""
            def build(size{parameter}):
                return size

            class Worker:
                def __init__(self):
                    self.depth = 2

                def start(self):
                    return build(1{argument})
            """

    code = """
        from vllm.core import Worker, build

        def init(self):
            pass

        def start(self):
            return build(1)

        Worker.__init__, Worker.start = init, start
        """
    Pair(version("", ""), version(", depth", ", self.depth")).leaves(code, "does not run upstream's constructor")


def test_a_new_argument_is_not_read_from_new_state_that_other_code_keeps():
    def version(parameter, argument, rest=""):
        return f"""
            class Drafter:
                def sample(self, logits, {parameter}):
                    return logits

                def draft(self, logits, step):
                    return self.sample(logits, {parameter}={argument})
                {rest}
            """

    code = """
        from vllm.core import Drafter

        class Mine(Drafter):
            def draft(self, logits, steps):
                return [self.sample(logits, step=step) for step in range(steps)]
        """
    keeper = "def loop(self, step): self.current = step"
    Pair(version("step", "step"), version("column", "self.current", keeper)).leaves(code, "kept by upstream's `loop`")


OPTIONS = """
    from vllm.core import build

    def go():
        options = {
            "size": 1,
            "pin": True,  # for now
            "depth": 2,
        }
        return build(**options)

    print(go())
    """


def test_a_keyword_goes_from_a_dictionary_that_only_the_call_reads():
    pair = build("size, depth, pin=False", "size, depth")
    pair.rewrites(OPTIONS, OPTIONS.replace('            "pin": True,  # for now\n', ""))
    pair.leaves(OPTIONS.replace("build(**options)", "build(**options), options"), "not written in the call")


def test_the_release_keeps_its_dictionary():
    pair = build("size, depth, pin", "size, depth")
    code, result, remaining = pair.apply(OPTIONS, release=True, guard=None)
    files = code.with_files(result.files).files
    assert result.shims and not remaining
    assert output(pair.old, files) == output(pair.new, files) == "(1, 2)\n"


def test_a_field_that_became_private():
    record = "from dataclasses import dataclass\n\n@dataclass\nclass build:\n    {}\n    {}\n\n    def __str__(self):\n"
    record += "        return str(self.{})\n"
    pair = Pair(
        record.format("sizes: list", "depth: int", "sizes"),
        record.format("depth: int", "_sizes: list | None = None", "_sizes"),
    )
    pair.rewrites(plugin("sizes=[1], depth=2"), plugin("_sizes=[1], depth=2"))


def test_a_keyword_is_not_renamed_if_its_type_changed():
    pair = Pair("def build(size: int):\n    return [size]\n", "def build(sizes: list[int]):\n    return [sizes]\n")
    pair.leaves(plugin("size=1"), "another type")


def test_an_argument_stays_if_upstream_deleted_the_calls_that_passed_it():
    old = "def build(size, output=None):\n    return output or size\n\ndef run(output):\n    return build(1, output)\n"
    new = "def build(size):\n    return size\n\ndef run(output):\n    return output\n"
    Pair(old, new).leaves(plugin("1, 2"), "had an effect")


def test_a_static_method_that_now_asks_its_object():
    layer = "class Layer:\n    top = 2\n\n{}\n        return scores[:{}]\n\n"
    layer += "def apply(layer, scores, top):\n    return {}\n"
    pair = Pair(
        layer.format("    @staticmethod\n    def select(scores, top):", "top", "Layer.select(scores=scores, top=top)"),
        layer.format("    def select(self, scores):", "self.top", "layer.select(scores=scores)"),
    )
    code = "from vllm.core import Layer\n\ndef mine(layer, x, top):\n    return {}\n\nprint(mine(Layer(), 'abc', 2))\n"
    before = code.format("Layer.select(scores=x, top=top)")
    pair.rewrites(before, code.format("layer.select(scores=x)"))
    pair.leaves(before.replace("top=top", "top=top + 1"), "has its own `top`")
    pair.leaves(before.replace("    return", "    top += 1\n    return"), "has its own `top`")
    pair.leaves(before.replace("(layer,", "(module,"), "no one object")


def test_the_summary_lists_names_under_one_verb():
    pair = build("size, depth, a, b, c", "size, depth")
    result = pair.rewrites(plugin("1, 2, a=3, b=4, c=5"), plugin("1, 2"))
    assert {each.description for each in result.edits} == {"no longer passes `a`, `b` and `c`"}
