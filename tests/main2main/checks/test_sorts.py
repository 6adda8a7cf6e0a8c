import pytest

from tests.main2main.checks.tools import check

METHOD = "def size(self): ..."
PROPERTY = f"@property\n    {METHOD}"
CLASS_METHOD = "@classmethod\n    def size(cls): ..."
STATIC = "@staticmethod\n    def size(): ..."
COROUTINE = f"async {METHOD}"


def base(member):
    return f"class Base:\n    {member}\n"


@pytest.mark.parametrize(
    ("old", "new", "use"),
    [
        (METHOD, PROPERTY, "size()  # !attribute-type"),
        (METHOD, PROPERTY, "size"),
        (PROPERTY, METHOD, "size + 1  # !attribute-type"),
        (PROPERTY, METHOD, "size()"),
        ("size = 1", METHOD, "size  # !attribute-type"),
        ("size = 1", PROPERTY, "size"),
    ],
)
def test_a_member_that_is_read_or_called(tmp_path, old, new, use):
    check(tmp_path, base(old), base(new), f"from vllm.core import Base\ndef f(base: Base):\n    return base.{use}")


@pytest.mark.parametrize(
    ("old", "new", "own", "mark"),
    [
        (METHOD, PROPERTY, METHOD, "!override-signature"),
        (METHOD, PROPERTY, PROPERTY, ""),
        (PROPERTY, METHOD, PROPERTY, "!override-signature"),
        (METHOD, CLASS_METHOD, METHOD, "!override-signature"),
        (METHOD, COROUTINE, METHOD, "!override-signature"),
        (STATIC, METHOD, STATIC, ""),
    ],
)
def test_an_override(tmp_path, old, new, own, mark):
    check(tmp_path, base(old), base(new), f"from vllm.core import Base\nclass Toy(Base):\n    {own}  # {mark}")


def test_a_class_that_became_a_factory(tmp_path):
    plugin = """
    from vllm.core import Layer
    class Toy(Layer): ...  # !symbol-removed
    def f(given: Layer):
        Layer()
        Layer.run(given)  # !symbol-removed
        return isinstance(given, (int, Layer))  # !symbol-removed
    """
    made = "class Runner:\n    def run(self): ...\ndef Layer() -> Runner: ..."
    first, *_ = check(tmp_path, "class Layer:\n    def run(self): ...", made, plugin)
    assert "vllm.core.Runner" in first.advice
