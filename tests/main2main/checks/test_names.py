"""Imports, dotted strings and attributes that find nothing."""

import pytest

from main2main.changes import Moved, Place, Removed
from tests.main2main.checks.tools import MODULE, audit, check

BODY = """
def {name}(items):
    total = sum(item.size for item in items)
    padded = total + total % 8
    return max(padded, 16)
"""
CONFIG = """
from dataclasses import dataclass

@dataclass
class Limits:
    {field}: int = 0

    def doubled(self):
        return 2 * self.{field}

@dataclass
class Config:
    limits: "Limits | None"
    shards: list[Limits]

class Runner:
    def __init__(self, config: Config):
        self.config = config
"""


def test_a_moved_module(tmp_path):
    body = BODY.format(name="measure")
    found = check(
        tmp_path,
        body,
        {MODULE: None, "vllm/v1/sizes.py": body},
        """
        import vllm.core  # !module-moved
        from vllm import core  # !module-moved
        from vllm.core import measure  # !module-moved
        NAME = "vllm.core.measure"  # !module-moved
        LOGGER = "vllm.toy"
        """,
    )
    assert {each.change for each in found} == {Moved(Place("vllm.core"), Place("vllm.v1.sizes"))}


@pytest.mark.parametrize(
    ("new", "kind", "change"),
    [
        ({MODULE: "", "vllm/b.py": BODY.format(name="measure")}, "symbol-moved", Place("vllm.b", "measure")),
        (BODY.format(name="weigh"), "symbol-renamed", Place("vllm.core", "weigh")),
        ("def unrelated(path):\n    return open(path)", "symbol-removed", None),
    ],
)
def test_what_became_of_a_function(tmp_path, new, kind, change):
    plugin = f"from vllm.core import measure  # !{kind}\nimport vllm.core as core\ncore.measure([])  # !{kind}"
    old = Place("vllm.core", "measure")
    found = check(tmp_path, BODY.format(name="measure"), new, plugin)
    assert {each.change for each in found} == {Moved(old, change) if change else Removed(old)}


def test_a_re_export_keeps_a_name_alive(tmp_path):
    body = BODY.format(name="measure")
    for number, export in enumerate(["from .b import measure", "from vllm.b import *"]):
        check(tmp_path / str(number), body, {MODULE: export, "vllm/b.py": body}, "from vllm.core import measure")


def test_an_import_for_type_checkers_does_not(tmp_path):
    new = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from vllm.b import A"
    check(
        tmp_path,
        {MODULE: "from vllm.b import A", "vllm/b.py": "class A: ..."},
        new,
        "from vllm.core import A  # !symbol-moved",
    )


def test_the_table_behind_a_modules_getattr(tmp_path):
    source = """
    from typing import TYPE_CHECKING
    if TYPE_CHECKING:
        FAST: bool
        SLOW: bool
    table = {%s}
    def __getattr__(name):
        return table[name]()
    """
    plugin = "from vllm import core\ncore.FAST\ncore.SLOW  # !symbol-removed"
    check(tmp_path, source % '"FAST": int, "SLOW": int', source % '"FAST": int', plugin)


def test_a_name_that_a_modules_getattr_no_longer_serves(tmp_path):
    source = 'def __getattr__(name):\n    if name == "other":\n        return 1\n%s    raise AttributeError(name)'
    served = '    if name == "old":\n        return 2\n'
    check(tmp_path, source % served, source % "", "from vllm.core import old, other  # !symbol-removed")


def test_a_field_behind_chains_containers_and_untyped_names(tmp_path):
    found = check(
        tmp_path,
        CONFIG.format(field="size"),
        CONFIG.format(field="width"),
        """
        from vllm.core import Config, Limits, Runner

        class Toy(Runner):
            def run(self, other):
                print(self.config.limits.size)  # !attribute-renamed
                self.config.limits.size = 2  # !attribute-renamed
                print([shard.size for shard in self.config.shards])  # !attribute-renamed
                print(other.size)

        def untyped(limits):
            return limits.size  # !attribute-renamed
        """,
    )
    assert {each.new for each in found} == {"vllm.core.Limits.width"}


def test_an_attribute_that_the_base_stopped_setting(tmp_path):
    source = "class Base:\n    def __init__(self):\n        self.kept, self.also = 1, 2\n"
    check(
        tmp_path,
        source + "        self.pinned = True\n",
        source,
        """
        from vllm.core import Base

        class Reads(Base):
            def run(self):
                return self.kept, self.also, self.pinned  # !attribute-removed

        class Sets(Base):
            def run(self):
                self.pinned = False
                return self.pinned

        class Resets(Base):
            def run(self):
                if self.pinned:  # !attribute-removed
                    self.pinned = False

        def patched(self):
            return self.pinned  # !attribute-removed

        Base.run = patched
        """,
    )


def test_what_a_dropped_base_had_given(tmp_path):
    source = "class Mixin:\n    def helper(self): ...\n\nclass Base(%s): ..."
    plugin = "from vllm.core import Base\ndef f(x: Base):\n    x.helper()  # !symbol-removed"
    check(tmp_path, source % "Mixin", source % "object", plugin)


def test_a_protocols_method_on_an_object_of_unknown_type(tmp_path):
    source = "from typing import Protocol\nclass Drafts(Protocol):\n    def %s(self) -> int: ..."
    plugin = "def f(thing):\n    return thing.get_draft_layers()  # !symbol-renamed"
    check(tmp_path, source % "get_draft_layers", source % "get_default_draft_layers", plugin)


def test_one_move_does_not_hide_another_change(tmp_path):
    moved = BODY.format(name="measure").replace("(items)", "(items, unit)")
    plugin = "from vllm.core import measure  # !module-moved\nmeasure([])  # !call-param-added"
    check(tmp_path, BODY.format(name="measure"), {MODULE: None, "vllm/b.py": moved}, plugin)


def test_audit_reports_only_what_one_revision_shows(tmp_path):
    audit(
        tmp_path,
        "import torch\nclass Plain:\n    size = 1\nclass Layer(torch.nn.Module): ...",
        """
        import vllm._C
        import vllm.nowhere  # !symbol-removed
        from vllm.core import Layer, Plain
        from vllm.core import Missing  # !symbol-removed

        def f(plain: Plain, layer: Layer):
            plain.size, layer.training
            return plain.colour  # !attribute-removed
        """,
    )


def test_a_deprecated_name_is_succeeded_by_what_it_called(tmp_path):
    kept = BODY.format(name="weigh")
    old = f"{kept}\ndef measure(items):\n    return weigh(items)"
    new = f"{kept}\ndef unrelated(path):\n    return open(path)"
    [found] = check(tmp_path, old, new, "from vllm.core import measure  # !symbol-renamed")
    assert found.new == "vllm.core.weigh"


@pytest.mark.parametrize("package", ["layers", "third_party"])
def test_a_package_goes_where_its_modules_go(tmp_path, package):
    def tree(home, body):
        return {f"vllm/{home}/__init__.py": body and "# Rules.", f"vllm/{home}/ops/sizes.py": body}

    old, body = f"{package}/rules", BODY.format(name="measure")
    plugin = f"import vllm.{package}.rules  # !module-moved"
    [found] = check(tmp_path, tree(old, body), tree(old, None) | tree("vendored/rules", body), plugin)
    assert found.new == "vllm.vendored.rules"


@pytest.mark.parametrize(
    ("members", "mark"),
    [
        ("return self._table", "!attribute-renamed"),
        ("return build()", "!attribute-removed"),
        ("return self._table\n\n    @table.setter\n    def table(self, value): ...", ""),
    ],
)
def test_an_attribute_that_became_a_property(tmp_path, members, mark):
    source = "class Base:\n    def __init__(self):\n        self.%s = 1\n"
    new = source % "_table" + f"\n    @property\n    def table(self):\n        {members}"
    plugin = (
        f"from vllm.core import Base\nclass Toy(Base):\n    def f(self):\n        self.table = self.table  # {mark}"
    )
    check(tmp_path, source % "table", new, plugin)


def test_an_attribute_that_the_plugin_only_transforms(tmp_path):
    source = "class Base:\n    def load(self):\n        self.%s = 1"
    plugin = """
    from vllm.core import Base
    class Toy(Base):
        def load(self):
            self.weight: int = self.weight.contiguous()  # !attribute-removed
    """
    check(tmp_path, source % "weight", "class Base:\n    def load(self): ...", plugin)


def test_an_attribute_that_another_patch_sets(tmp_path):
    plugin = """
    from vllm.core import Worker
    def register(self):
        self.seen = []
    def report(self):
        self.count = self.count + 1  # !attribute-removed
        return self.seen
    Worker.register = register
    Worker.report = report
    """
    source = "class Worker:\n    def report(self): ...\n\n    def register(self):\n        %s"
    check(tmp_path, source % "self.seen, self.count = [1], 0", source % "pass", plugin)


def test_a_result_that_is_only_declared_more_widely(tmp_path):
    source = "class Root: ...\nclass Impl(Root):\n    def forward(self): ...\ndef get() -> %s: ..."
    check(tmp_path, source % "Impl", source % "Root", "from vllm.core import get\nget().forward()")


def test_what_has_no_successor_comes_with_one_of_upstreams_own_changes(tmp_path):
    def upstream(definition, use):
        return {"vllm/core.py": definition, "vllm/layer.py": f"def pick(dtype):\n    if {use} and dtype:\n        pass"}

    old, new = upstream("def is_exact(): ...", "is_exact()"), upstream("", "envs.EXACT")
    [found] = check(tmp_path, old, new, "from vllm.core import is_exact  # !symbol-removed")
    assert (found.old, found.new) == ("if is_exact() and dtype:", "if envs.EXACT and dtype:")
    assert "vllm/layer.py" in found.advice


def test_a_removed_member_behind_a_removed_accessor(tmp_path):
    old = 'class Recorder:\n    @staticmethod\n    def get() -> "Recorder": ...\n    def save(self, rows): ...'
    plugin = """
    from vllm.core import Recorder
    def f():
        recorder = Recorder.get()  # !symbol-removed
        recorder.save(1)  # !symbol-removed
    """
    check(tmp_path, old, "class Recorder: ...", plugin)
