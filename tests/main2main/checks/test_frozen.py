import pytest

from tests.main2main.checks.tools import audit, check

OPEN = "from dataclasses import dataclass\n\n@dataclass\nclass Spec:\n    size: int = 1\n\nclass Other:\n    size = 1\n"
FROZEN = OPEN.replace("@dataclass", "@dataclass(frozen=True)")
STORES = """
from vllm.core import Spec
def grow(spec: Spec):
    spec.size = 2  # !attribute-removed
    spec.size += 1  # !attribute-removed
    spec.mine = 3  # !attribute-removed
    del spec.size  # !attribute-removed
SHARED = Spec()
SHARED.size = 2  # !attribute-removed
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (OPEN, FROZEN),
        ("class Spec(Struct):\n    size: int = 1\n", "class Spec(Struct, frozen=True):\n    size: int = 1\n"),
        (OPEN, "class Spec(NamedTuple):\n    size: int = 1\n"),
    ],
)
def test_a_store_on_what_became_frozen(tmp_path, old, new):
    first, *_ = check(tmp_path, old, new, STORES)
    assert (first.severity, first.symbol) == ("break", "vllm.core.Spec.size") and "frozen" in first.message


def test_it_is_an_audits_business_if_it_always_was(tmp_path):
    check(tmp_path / "range", FROZEN, FROZEN.replace("int = 1", "int = 2"), STORES.replace("!", ""))
    audit(tmp_path / "audit", FROZEN, STORES)


def test_a_plain_subclass_may_still_set_what_is_no_field(tmp_path):
    plugin = """
    from vllm.core import Spec
    class Mine(Spec):
        def grow(self):
            self.size = 2  # !attribute-removed
            self.mine = 3
    """
    check(tmp_path, OPEN, FROZEN, plugin)


def test_what_a_frozen_class_allows(tmp_path):
    plugin = """
    import dataclasses
    from vllm.core import Other, Spec
    def grow(spec: Spec, other: Other):
        other.size = spec.size
        spec.size.mine = 1
        object.__setattr__(spec, "size", 2)
        try:
            spec.size = 2
        except AttributeError:
            return dataclasses.replace(spec, size=2)
    Spec.size = 2
    class Thawed(Spec):
        __setattr__ = object.__setattr__
        def grow(self):
            self.size = 2
    """
    check(tmp_path, OPEN, FROZEN, plugin)
