import pytest

from tests.main2main.checks.tools import check


@pytest.mark.parametrize(
    ("old", "new", "read"),
    [
        ("= Buffer()", "= torch.zeros(4)", ".gpu  # !attribute-type"),
        ("= Buffer()", "= torch.zeros(4)", "[0]"),
        ("= size", ": tuple[int, ...] = (size,)", " + 1  # !attribute-type"),
        ("= size", ": tuple[int, ...] = (size,)", "[0]"),
        ("= torch.zeros(4)", "= Buffer()", "[0]  # !attribute-type"),
        ("= torch.zeros(4)", "= Buffer()", ".gpu"),
        ("= torch.ones(4)", "= torch.zeros(4)", ""),
        ("= Buffer()", "= unknown()", ".gpu"),
    ],
)
def test_an_attributes_kind_of_value(tmp_path, old, new, read):
    source = (
        "import torch\nclass Buffer: gpu = 1\nclass Base:\n    def __init__(self, size: int):\n        self.held %s"
    )
    plugin = f"from vllm.core import Base\nclass Toy(Base):\n    def run(self):\n        return self.held{read}"
    check(tmp_path, source % old, source % new, plugin)


def test_a_value_that_is_no_longer_wrapped_in_a_list(tmp_path):
    source = "def bind(layer, tensor):\n    layer.store = %s\n"
    plugin = "def f(layer):\n    layer.other[0]\n    return layer.store[0]  # !attribute-type"
    check(tmp_path, source % "[tensor]", source % "tensor", plugin)


@pytest.mark.parametrize(
    ("old", "new", "mark"),
    [
        ("tuple[int, int]", "tuple[int, int, int]", "!return-shape"),
        ("tuple[int, int]", "Result", "!return-shape"),
        ("list[tuple[str, int]]", "list[Result]", "!return-shape"),
        ("list[int]", "Sequence[int]", ""),
        ("int", "int | None", ""),
        ("float", "Result", "!return-shape"),
        ("int", "Alias", ""),
        ("tuple[int, int]", "tuple[int, ...]", ""),
    ],
)
def test_a_result(tmp_path, old, new, mark):
    source = "class Result: ...\nAlias = int\ndef f() -> %s: ..."
    check(tmp_path, source % old, source % new, f"from vllm.core import f\nf()\nx = f()  # {mark}")


def test_a_result_that_is_already_unpacked_the_new_way(tmp_path):
    source = "def f() -> tuple[%s]: ..."
    check(tmp_path, source % "int, int", source % "int, int, int", "from vllm.core import f\na, b, c = f()")


def test_an_override_that_must_now_return_something(tmp_path):
    source = "class Base:\n    def warm(self) -> %s: ..."
    check(
        tmp_path,
        source % "None",
        source % "float",
        """
        from vllm.core import Base

        class Stale(Base):
            def warm(self):  # !return-shape
                print()

        class Ready(Base):
            def warm(self) -> float:
                return 1.0
        """,
    )


def test_a_table_split_off_from_one_that_the_plugin_fills(tmp_path):
    source = "class Device:\n    GPU = 1\n    OTHER = 2\nKERNELS = {\n    Device.GPU: [],\n}\n"
    plugin = "from vllm.core import KERNELS, Device\nKERNELS[Device.OTHER] = []  # !behaviour"
    check(tmp_path, source, source + "BLOCK_KERNELS = {\n    Device.GPU: [],\n}\n", plugin)


def test_an_annotation_outweighs_what_a_base_assigns(tmp_path):
    source = "import torch\nclass Root:\n    def bind(self):\n        %s\nclass Base(Root):\n    held: tuple[int, ...]"
    plugin = "from vllm.core import Base\ndef f(base: Base):\n    first, second = base.held"
    check(tmp_path, source % "self.held = tuple()", source % "self.held = torch.zeros(1)", plugin)


@pytest.mark.parametrize(
    ("bases", "read"),
    [("Enum", "  # !attribute-type"), ("Enum", ".value"), ("Enum", ".lower()  # !attribute-type"), ("str, Enum", "")],
)
def test_a_string_that_became_an_enum(tmp_path, bases, read):
    source = f"""
    from enum import Enum
    class Mode({bases}): ...
    class Layer:
        def __init__(self, mode: str):
            self.mode = %s
    """
    plugin = f"from vllm.core import Layer\ndef f(layer: Layer):\n    return layer.mode{read}"
    check(tmp_path, source % "mode", source % "Mode(mode)", plugin)


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        ("list[Item]", "list[tuple[str, Item]]", True),
        ("str", "Item", True),
        ("int | None", "list[int] | None", True),
        ("list[Item]", "Sequence[Item]", False),
        ("int", "int | Item", False),
        ("int", "Unknown", False),
    ],
)
def test_a_parameter_of_another_shape(tmp_path, old, new, differs):
    source = "class Item: ...\nclass Base:\n    def group(self, items: %s = None): ..."
    plugin = f"""
    from vllm.core import Base, Item
    Base().group()
    Base().group(mine)  # {"!call-param-added" * differs}
    class Works(Base):
        def group(self, items: {old} = None):  # {"!override-signature" * differs}
            return len(items)
    class HandsOn(Base):
        def group(self, items: {old} = None):
            return super().group(items)
    """
    check(tmp_path, source % old, source % new, plugin)


@pytest.mark.parametrize(
    ("old", "new", "mark"),
    [
        ("(self, size) -> tuple[int, int]", "(self, size) -> int", "!call-param-added"),
        ("(self, size) -> int", "(self, size, warm) -> int", "!call-param-added"),
        ("(self, size) -> int", "(self, count) -> int", ""),
    ],
)
def test_a_callback_whose_protocol_changed(tmp_path, old, new, mark):
    source = """
    from typing import Protocol
    class Factory(Protocol):
        def __call__%s: ...
    class Manager:
        def capture(self, factory: Factory): ...
    """
    plugin = f"from vllm.core import Manager\ndef mine(size): ...\nManager().capture(mine)  # {mark}"
    check(tmp_path, source % old, source % new, plugin)


def test_a_tuple_that_grew_without_an_annotation(tmp_path):
    plugin = """
    import vllm.core
    first, second = vllm.core.split()  # !return-shape
    def mine():  # !return-shape
        return 4, 5
    vllm.core.split = mine
    """
    found, _ = check(tmp_path, "def split():\n    return 1, 2", "def split():\n    return 1, 2, 3", plugin)
    assert (found.old, found.new) == ("-> tuple[Any, Any]", "-> tuple[Any, Any, Any]")


def test_a_tuple_that_is_kept_whole_may_only_be_iterated_over(tmp_path):
    source = "def shapes() -> tuple[%s]: ..."
    plugin = "from vllm.core import shapes\nevery = shapes()  # !return-shape\na, b, c = shapes()  # !return-shape"
    found = check(tmp_path, source % "int, str, int", source % "int, str", plugin)
    assert [each.severity.value for each in found] == ["drift", "break"]


def test_an_argument_in_code_that_was_written_for_the_new_form(tmp_path):
    source = "class Item: ...\n%s\ndef group(items: list[%s]): ..."
    plugin = """
    from vllm import core
    if hasattr(core, "PAIRS"):
        core.group(mine)
    """
    check(tmp_path, source % ("", "Item"), source % ("PAIRS = 1", "tuple[str, Item]"), plugin)
