"""Overrides and patches: their names and their parameters."""

import textwrap

from tests.main2main.rewrites.pairs import GUARD, MAIN, Pair, encoded, output


def runner(name="step", parameters="tokens", arguments="3", result="tokens + 1"):
    return f"""
        class Runner:
            def run(self):
                return self.{name}({arguments})

            def {name}(self, {parameters}):
                return {result}
        """


def plugin(name="step", parameters="tokens", arguments="tokens", rest=""):
    return f"""
        from vllm.core import Runner

        class Mine(Runner):
            def {name}(self, {parameters}):
                return 10 * super().{name}({arguments})
        {rest}
        print(Mine().run())
        """


RENAMED = Pair(runner("run_step"), runner("take_step"))
APPENDED = Pair(runner(), runner(parameters="tokens, fast=False", arguments="3, fast=True"))
INSERTED = Pair(runner(), runner(parameters="count, tokens", arguments="0, 3", result="tokens + 1 + count"))
REMOVED = Pair(runner(parameters="tokens, pin", arguments="3, True"), runner())


def test_an_override_and_the_plugins_calls_follow_a_rename():
    rest = "\n            def again(self):\n                return self.NAME(5)\n\n        print(Mine().again())"
    RENAMED.rewrites(
        plugin("run_step", rest=rest.replace("NAME", "run_step")),
        plugin("take_step", rest=rest.replace("NAME", "take_step")),
    )


def test_a_call_that_may_mean_another_method_stops_the_rename():
    pair = Pair(runner("step"), runner("advance"))
    pair.leaves(plugin(rest="\n        def train(optimizer):\n            optimizer.step()"), "may or may not mean")


def test_the_release_still_reaches_a_renamed_override():
    RENAMED.shims(
        plugin("run_step"),
        """
        from vllm.core import Runner

        class Mine(Runner):
            def take_step(self, tokens):
                if hasattr(Runner, "run_step"):
                    return 10 * super().run_step(tokens)
                else:
                    return 10 * super().take_step(tokens)

            if hasattr(Runner, "run_step"):
                run_step = take_step

        print(Mine().run())
        """,
    )


def test_a_new_optional_parameter_is_taken_and_handed_on():
    APPENDED.rewrites(plugin(), plugin(parameters="tokens, fast=False", arguments="tokens, fast=fast"))


def test_a_parameter_is_inserted_where_upstream_has_it():
    INSERTED.rewrites(plugin(), plugin(parameters="count, tokens", arguments="count, tokens"))


def test_a_parameter_that_was_only_handed_on_goes():
    REMOVED.rewrites(plugin(parameters="tokens, pin", arguments="tokens, pin"), plugin())


def test_the_plugins_own_callers_follow():
    rest = "\n        print(Mine().step(5REST))"
    REMOVED.rewrites(
        plugin(parameters="tokens, pin", arguments="tokens, pin", rest=rest.replace("REST", ", False")),
        plugin(rest=rest.replace("REST", "")),
    )


def test_a_renamed_parameter_is_renamed_in_the_body():
    pair = Pair(runner(arguments="tokens=3"), runner(parameters="size", arguments="size=3", result="size + 1"))
    pair.rewrites(plugin(arguments="tokens - 1"), plugin(parameters="size", arguments="size - 1"))


def test_a_removed_parameter_that_the_override_uses_is_left():
    code = "from vllm.core import Runner\n\nclass Mine(Runner):\n    def step(self, tokens, pin):\n        return pin\n"
    REMOVED.leaves(code, "no longer passes `pin`, and the definition uses it")


def test_a_parameter_that_matters_upstream_is_not_taken_and_ignored():
    code = "from vllm.core import Runner\n\nclass Mine(Runner):\n    def step(self, tokens):\n        return [0]\n"
    INSERTED.leaves(code, "acts on the new `count`")


def test_a_child_does_not_go_ahead_of_its_parent_in_the_plugin():
    code = """
        from vllm.core import Runner

        class Parent(Runner):
            def step(self, tokens):
                return [0]

        class Child(Parent):
            def step(self, tokens):
                return super().step(tokens)
        """
    INSERTED.leaves(code, "to change first")


def test_a_patch_hands_on_to_the_original_that_it_saved():
    code = """
        from vllm.core import Runner

        original = Runner.step

        def step(self, {0}tokens):
            return -original(self, {0}tokens)

        Runner.step = step
        print(Runner().run())
        """
    INSERTED.rewrites(code.format(""), code.format("count, "))


def test_an_annotation_comes_with_its_import():
    pair = Pair(
        runner(),
        {
            "vllm/mode.py": "class Mode: ...\n",
            "vllm/core.py": "        from vllm.mode import Mode\n" + runner("step", "tokens, mode: Mode", "3, Mode()"),
        },
    )
    after = plugin(parameters="tokens: int, mode: Mode", arguments="tokens, mode")
    pair.rewrites(
        plugin(parameters="tokens: int"), after.replace("Runner\n", "Runner\n        from vllm.mode import Mode\n")
    )


def test_one_signature_serves_both_revisions():
    Pair(runner(), runner(parameters="tokens, count", arguments="3, 0")).shims(
        plugin(),
        """
        import inspect

        from vllm.core import Runner

        _STEP_TAKES_COUNT = "count" in inspect.signature(Runner.step).parameters

        class Mine(Runner):
            def step(self, tokens, count=None):
                if _STEP_TAKES_COUNT:
                    return 10 * super().step(tokens, count)
                else:
                    return 10 * super().step(tokens)

        print(Mine().run())
        """,
    )


def test_a_definition_stands_twice_where_no_one_signature_can():
    INSERTED.shims(
        plugin(),
        """
        from vllm.core import Runner

        from vllm_toy.utils import vllm_version_is

        class Mine(Runner):
            if vllm_version_is("1.0.0"):
                def step(self, tokens):
                    return 10 * super().step(tokens)
            else:
                def step(self, count, tokens):
                    return 10 * super().step(count, tokens)

        print(Mine().run())
        """,
        guard=GUARD,
    )


def test_an_old_parameter_that_upstream_starts_to_pass_is_taken():
    pair = Pair(runner(parameters="tokens, fast=False"), runner("step", "tokens, fast=False", "3, fast=True"))
    pair.suits_both(plugin(), plugin(parameters="tokens, fast=False", arguments="tokens, fast=fast"))


def test_a_constructor_that_skips_its_parent_hands_nothing_on():
    layer = """
        class Layer(dict):
            def __init__(self, size{}):
                self.size = size

        def make():
            return Layer(1{})
        """
    code = """
        from vllm import core

        class Mine(core.Layer):
            def __init__(self, size{}):
                dict.__init__(self)

        core.Layer = Mine
        print(core.make())
        """
    pair = Pair(layer.format("", ""), layer.format(", fast=False", ", fast=True"))
    pair.rewrites(code.format(""), code.format(", fast=False"))


def test_a_definition_with_stars_only_names_what_would_shift():
    INSERTED.rewrites(
        plugin(parameters="tokens, *args, **kwargs", arguments="tokens + 1, **kwargs"),
        plugin(parameters="count, tokens, *args, **kwargs", arguments="count, tokens + 1, **kwargs"),
    )


def test_a_graft_wrapper_is_given_the_original_first():
    code = """
        import vllm.core
        from graft import Registry

        patches = Registry("vllm_toy", upstream="vllm")

        @patches.wrap("vllm.core:Runner.step", why="negate")
        def step(original, self, {0}tokens):
            return -original(self, {0}tokens)
        """
    _, result, remaining = INSERTED.apply(code.format(""), False, None)
    assert result.files == encoded(code.format("count, "), MAIN)
    assert remaining == []


def test_an_override_that_had_already_fallen_behind_catches_up():
    old = runner(parameters="count, tokens", arguments="0, 3")
    pair = Pair(old, runner(parameters="count, tokens, fast=False", arguments="0, 3, fast=True"))
    plugin_files, result, _ = pair.apply(plugin(), False, None)
    assert output(pair.new, plugin_files.with_files(result.files).files) == "40\n"


def test_a_call_that_had_fallen_behind_is_not_respelt():
    pair = Pair(
        runner(parameters="tokens, rope, tables, builders=None", arguments="3, 0, 0"),
        runner(parameters="tokens, state, tables, groups", arguments="3, state=1, tables=0, groups=2"),
    )
    pair.leaves(plugin(parameters="tokens, tables, builders", arguments="tokens, tables, builders"), "out of step")


def test_a_new_name_does_not_hide_a_new_meaning_in_the_plugins_own_callee():
    def version(parameter, stored):
        return f"""
            def store(values, target, heat):
                total = sum(values)
                mean = total / len(values)
                spread = max(values) - min(values)
                target.append({stored})
                return mean + spread + total

            def sample(values, {parameter}):
                return store(values, {parameter}, 2)

            def run():
                return sample([1], {parameter}=[])
            """

    copies = textwrap.dedent(version("scaled", "mean / (heat or 1)")).partition("def run")[0]
    pair = Pair(version("scaled", "mean / heat"), version("cache", "mean"))
    pair.leaves(f"from vllm import core\n{copies}core.sample = sample\n", "half of it may do harm")


def test_a_flag_that_upstreams_own_overrides_obey_is_not_ignored():
    def version(flag, result, argument):
        return f"""
            class Base:
                def load(self{flag}):
                    raise NotImplementedError

                def grow(self):
                    return self.load({argument})

            class Gpu(Base):
                def load(self{flag}):
                    return {result}
            """

    pair = Pair(version("", "'weights'", ""), version(", dummy=False", "None if dummy else 'weights'", "dummy=True"))
    code = "from vllm.core import Base\n\nclass Mine(Base):\n    def load(self):\n        return 'ours'\n"
    pair.leaves(code, "acts on the new `dummy`")


def test_a_required_parameter_after_the_overrides_defaults_gets_one():
    old, new = (
        runner(parameters="tokens, pin", arguments="3, 0"),
        runner("step", "tokens, pin, fast: bool", "3, 0, True"),
    )
    Pair(old, new).rewrites(
        plugin(parameters="tokens, pin=0", arguments="tokens, pin"),
        plugin(parameters="tokens, pin=0, fast=False", arguments="tokens, pin, fast"),
    )


def test_a_renamed_override_takes_the_new_parameters_too():
    body = "tokens + 1\n\n            def idle(self):\n                return self.{}(0)"
    old = runner("run_step", result=body.format("run_step"))
    new = runner("take_step", "tokens, fast=False", "3", body.format("take_step"))
    Pair(old, new).rewrites(plugin("run_step"), plugin("take_step", "tokens, fast=False", "tokens, fast=fast"))


def test_an_override_that_could_not_take_upstreams_calls_is_not_renamed():
    RENAMED.leaves(plugin("run_step", "tokens, cache"), "with other arguments than the override takes")


def test_a_renamed_parameter_of_another_type_is_only_handed_on():
    pair = Pair(
        *(runner("step", f"{name}: {kind}", f"{name}=3", name) for name, kind in (("a", "int"), ("b", "complex")))
    )
    pair.rewrites(plugin("step", "a: int", "a"), plugin("step", "b: complex", "b"))
    pair.leaves(plugin("step", "a: int", "a - 1"), "of another type")


def test_a_class_attribute_follows_its_new_name():
    def upstream(name):
        return f"class Builder:\n    {name}: int = 0\n\n\ndef ask(builder):\n    return builder.{name}\n"

    def plugin(name, more=""):
        return f"from vllm.core import Builder, ask\nclass Mine(Builder):\n    {name} = 2\nprint(ask(Mine){more})\n"

    pair = Pair(upstream("support"), upstream("_support"))
    pair.rewrites(plugin("support"), plugin("_support"))
    pair.leaves(plugin("support", ", Mine.support"), "uses `support` too")
    pair.leaves(plugin("support"), "needs `support` beside `_support`", release=True)
