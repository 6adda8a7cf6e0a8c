import pytest

from tests.main2main.checks.tools import check

RECORD = "from dataclasses import dataclass\n@dataclass%s\nclass Base:\n    size: int\n    %s"


@pytest.mark.parametrize(
    ("new", "options", "field", "mark"),
    [
        (("", "extra: int = 0"), "", "own: int", "!field-added"),
        (("", "extra: int = 0"), "", "own: int = 1", ""),
        (("", "extra: int = 0"), "(kw_only=True)", "own: int", ""),
        (("(frozen=True)", ""), "", "own: int", "!attribute-type"),
    ],
)
def test_a_dataclass_that_python_now_refuses(tmp_path, new, options, field, mark):
    plugin = f"""
    from dataclasses import dataclass
    from vllm.core import Base
    @dataclass{options}
    class Toy(Base):  # {mark}
        {field}
    """
    check(tmp_path, RECORD % ("", ""), RECORD % new, plugin)


def test_a_field_that_is_built_or_replaced(tmp_path):
    plugin = """
    from dataclasses import replace
    from vllm.core import Base
    def f(base: Base):
        replace(base, size=2)
        return replace(base, extra=1)  # !attribute-removed
    """
    check(tmp_path / "gone", RECORD % ("", "extra: int = 0"), RECORD % ("", ""), plugin)
    plugin = "from vllm.core import Base\nBase(1)\nBase(1, extra=2)  # !field-added"
    check(tmp_path / "reshaped", RECORD % ("", "extra: int = 0"), RECORD % ("", "extra: list[int] = ()"), plugin)


@pytest.mark.parametrize(("new", "mark"), [("_support", "!override-orphaned"), ("", "")])
def test_a_class_attribute_that_was_renamed(tmp_path, new, mark):
    def upstream(name):
        return (
            f"class Base:\n    {name}: int = 0\ndef ask(base):\n    return base.{name}" if name else "class Base: ..."
        )

    plugin = f"from vllm.core import Base\nclass Toy(Base):\n    support: int = 2  # {mark}"
    check(tmp_path, upstream("support"), upstream(new), plugin)
