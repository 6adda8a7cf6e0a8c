import pytest

from tests.main2main.rewrites.pairs import Pair


def layer(setter="", read="0", rest=""):
    return f"""
        class Layer:
            def __init__(self, parts):
                self.size = len(parts)
                {setter}
                self.kernel = "cuda"

            def forward(self):
                return self.size + {read}
        {rest}
        """


def plugin(*lines, rest=""):
    own = "".join(f"\n                {line}" for line in lines)
    return f"""
        from vllm.core import Layer

        class Mine(Layer):
            def __init__(self, parts):
                self.size = len(parts){own}
                print("ours")
        {rest}
        print(Mine("ab").forward())
        """


@pytest.mark.parametrize("setter", ["self.extra = {}", "self.extra: list[str] = []", "self.extra = parts[self.size :]"])
def test_the_line_that_sets_it_is_taken_over(setter):
    Pair(layer(), layer(setter, "len(self.extra)")).rewrites(plugin(), plugin(setter))


def test_a_patched_constructor_gets_it_too():
    code = "from vllm.core import Layer\n\ndef build(self, parts):\n    self.size = len(parts)\n{}\n"
    code += "Layer.__init__ = build\nprint(Layer('ab').forward())\n"
    pair = Pair(layer(), layer("self.extra = 0", "self.extra"))
    pair.suits_both(code.format(""), code.format("    self.extra = 0\n"))


@pytest.mark.parametrize(
    ("setter", "because"),
    [
        ("self.extra = Layer.build()", "does more"),
        ("if parts: self.extra = 0", "does more"),
        ("self.extra = self.other", "needs `self.other`"),
    ],
)
def test_more_than_a_plain_value_is_left(setter, because):
    Pair(layer(), layer(setter, "self.extra")).leaves(plugin(), because)


def test_state_that_an_overridden_method_keeps_is_left():
    method = "\n            def load(self):\n                {}\n"
    new = layer("self.extra = []", "len(self.extra)", method.format("self.extra.append(1)"))
    Pair(layer(rest=method.format("pass")), new).leaves(plugin(rest=method.format("return")), "`load` also works with")
