"""An edit that looks right in its own statement may be wrong because of the code around it."""

import pytest

from tests.main2main.rewrites.pairs import MAIN, Pair, output

LAYER = """
    class Layer:
        {}

        def forward(self, out):
            {}
    """
USER = "from vllm.core import {0}\n\nprint({0}({1}))\n"


@pytest.mark.parametrize("step", ["out, _ = self.project(out)", "self.project(out)"])
def test_a_replacement_is_not_learnt_if_upstream_moved_the_work_to_another_statement(step):
    pair = Pair(
        LAYER.format("def __init__(self):\n            self.scale = sorted", "return self.scale(out)"),
        LAYER.format("def project(self, out):\n            return out.sort(), 0", f"{step}\n            return out"),
    )
    code = "from vllm.core import Layer\n\nclass Mine(Layer):\n    def run(self, x):\n        return self.scale(x)\n"
    pair.leaves(code, "no one replacement")


def test_a_shared_statement_does_not_follow_without_the_one_that_feeds_it():
    body = "sizes = list(sizes{})\n            longest = max(sizes{})\n            return longest"
    tail = " + [self.limit - 9]"
    texts = (LAYER.format("limit = 20", body.format(*each)) for each in (("", tail), (tail, " or [self.limit]")))
    code = "from vllm.core import Layer\n\nclass Mine(Layer):\n    def show(self, sizes):\n"
    code += f"        longest = max(sizes{tail})\n        print(longest)\n"
    Pair(*(each.replace("out", "sizes") for each in texts)).leaves(code, "what `sizes` holds")


def test_a_parameter_is_not_renamed_if_upstreams_variable_now_holds_something_else():
    text = "def build({0}=1):\n    return {1}\n\ndef run(size):\n    count = {2}\n    return build({0}=count)\n"
    pair = Pair(text.format("blocks", "blocks * 16", "size // 16"), text.format("tokens", "tokens", "size"))
    pair.leaves(USER.format("build", "blocks=2"), "another meaning")


def test_a_value_is_not_borrowed_if_upstream_now_sets_its_variable_in_another_way():
    text = "def build(config{}):\n    return config\n\ndef run(config):\n    {}\n    return build(config{})\n"
    pair = Pair(text.format("", "pass", ""), text.format(", eager", "config = config.inner", ", config.eager"))
    pair.leaves("from vllm.core import build\n\ndef go(mine):\n    return build(mine)\n", "sets in another way")


def test_a_literal_that_never_suited_its_parameter_is_not_pinned_to_it():
    text = "def register(name, {}, {}):\n    return name\n"
    flag, path = "is_mamba: bool = False", "path: str | None = None"
    pair = Pair(text.format(flag, path), text.format(path, flag))
    _, result, _ = pair.apply(USER.format("register", "1, 'toy.Mine'"), release=False, guard=None)
    assert not result.files
    pair.rewrites(USER.format("register", "1, True"), USER.format("register", "1, is_mamba=True"))


HANDLER = """
    class Handler:
        def __init__(self, {0}: int{1}):
            self.size = {0}{2}

    def make():
        return Handler({0}=2)
    """
PATCH = """
    from vllm.core import Handler

    def init(self, {0}):
        vars(self).update(mine={0})

    Handler.__init__ = init
    print(Handler({0}=3).mine)
    """


def test_a_call_follows_together_with_the_patch_that_it_reaches():
    pair = Pair(HANDLER.format("factor", "", ""), HANDLER.format("blocks", "", ""))
    pair.rewrites(PATCH.format("factor"), PATCH.format("blocks"))


def test_a_call_stays_in_step_with_a_patch_that_is_left_open():
    new = HANDLER.format("blocks", ", region=0", " + region").replace("=2)", "=2, region=1)")
    pair = Pair(HANDLER.format("factor", "", ""), new)
    plugin, result, _ = pair.apply(PATCH.format("factor"), release=False, guard=None)
    assert result.left and not result.files
    assert output(pair.new, plugin.files) == "3\n"


def test_a_subclass_does_not_hand_new_arguments_to_a_patch_that_is_left_open():
    new = HANDLER.format("factor", ", region=0", " + region").replace("=2)", "=2, region=1)")
    code = PATCH.format("factor") + "\n    class Mine(Handler):\n        def __init__(self, factor):\n"
    code += "            super().__init__(factor)\n"
    Pair(HANDLER.format("factor", "", ""), new).leaves(code, "would ignore")


def test_a_merge_does_not_change_a_call_of_a_patched_constructor():
    maker = "\n    def build(sizes):\n        least = min(sizes)\n        most = max(sizes) + least\n"
    maker += "        total = sum(sizes) * most\n        handler = Handler(total + len(sizes) * least{})\n"
    maker += "        handler.sizes = sorted(sizes)\n        return handler\n"
    old = HANDLER.format("factor", ", region=0", "")
    code = "\n    import vllm.core" + PATCH.format("factor").replace("factor):", "factor, **rest):")
    code += maker.format("") + "\n    vllm.core.build = build\n"
    Pair(old + maker.format(""), old + maker.format(", region=most")).leaves(code, "its own version")


def test_a_renamed_class_does_not_excuse_another_type():
    text = "class {0}:\n    size = 1\n{1}\nclass Graphs:\n    def capture(self, {2}: {3}):\n        return 1\n\n"
    text += "    def run(self, known):\n        return self.capture({2}=known)\n"
    pair = Pair(
        text.format("Captured", "", "captured", "Captured"),
        text.format("State", "\nclass Both:\n    first: State\n", "states", "Both"),
    )
    code = "from vllm.core import Graphs\n\nclass Mine(Graphs):\n    def capture(self, captured):\n"
    pair.leaves(code + "        return captured.size\n", "another type")


def test_a_parameter_is_not_renamed_if_upstreams_helper_treats_it_differently():
    text = "def fill(logits, {0}):\n    {0}.append({1})\n\ndef sample(logits, {0}=None):\n    fill(logits, {0})\n\n"
    text += "def run(kept):\n    sample(4, {0}=kept)\n"
    code = "import vllm.core\n\ndef own(logits, out):\n    out.append(logits / 2)\n\n"
    code += "def sample(logits, {0}=None):\n    own(logits, {0})\n\nvllm.core.sample = sample\n"
    code += "vllm.core.run(kept := [])\nprint(kept)\n"
    old = text.format("scaled", "logits / 2")
    Pair(old, text.format("cache", "logits")).leaves(code.format("scaled"), "`fill` changed with it")
    Pair(old, text.format("cache", "logits / 2")).rewrites(code.format("scaled"), code.format("cache"))


def test_a_result_is_stored_where_upstream_now_looks_for_it():
    text = "def serve({0}name):\n    return name\n\ndef start(state):\n    state.{1} = serve({0}'a')\n\n"
    text += "def answer(state):\n    return state.{1}\n"
    pair = Pair(text.format("id, ", "old_server"), text.format("", "server"))
    code = "from vllm.core import answer, serve\n\ndef start(state):\n    state.{1} = serve({0}'b')\n"
    code += "    return state\n\nprint(answer(start(lambda: 0)))\n"
    pair.rewrites(code.format("1, ", "old_server"), code.format("", "server"))
    reader = "def read(state):\n    return state.old_server\n"
    pair.leaves({MAIN: code.format("1, ", "old_server"), "vllm_toy/other.py": reader}, "may still be needed")
