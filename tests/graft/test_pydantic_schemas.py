"""pydantic, in shapes that vLLM's configs do not cover. For those, see test_vllm.py."""

import pytest
from pydantic import TypeAdapter

SOURCE = """
    import dataclasses
    from typing import Annotated, Optional
    from pydantic import BaseModel, Field, computed_field, field_validator

    class Inner(BaseModel):
        size: int = 1

        @field_validator("size")
        @classmethod
        def check(cls, size): return size

        @computed_field
        @property
        def double(self) -> int: return 2 * self.size

    class Heir(Inner): ...

    @dataclasses.dataclass
    class Plain:
        inner: Inner
"""
PARENTS = """
    from up.m import *

    class Outer(BaseModel):
        made: Inner = Field(default_factory=Inner)
        many: list[Annotated[Optional[Inner], "note"]] = []
        plain: Plain | None = None

    class Top(BaseModel):
        outer: Outer
"""
DATA = {"outer": {"many": [{"size": 2}], "plain": {"inner": {"size": 3}}}}


@pytest.fixture(autouse=True)
def upstream(world):
    world.write("up.m", SOURCE)
    world.write("up.parents", PARENTS)


def test_a_patched_validator_runs_in_subclasses_and_in_all_that_embed_it(patches, start):
    patches.wrap("up.m:Inner.check", by=lambda original, cls, size: -original(cls, size), why="test")
    patches.replace("up.m:Inner.double", by=lambda self: 0, why="test")
    m = start("up.parents")

    def sizes():
        outer = m.Top(**DATA).outer
        return m.Heir(size=1).size, outer.many[0].size, outer.plain.inner.size, outer.model_dump()["made"]["double"]

    assert sizes() == (-1, -2, -3, 0)
    patches.revert()
    assert sizes() == (1, 2, 3, 2)


def test_parents_build_and_accept_a_class_that_was_swapped_in(world, patches, start):
    world.write(
        "mine", "from pydantic import BaseModel\nclass Inner(BaseModel):\n    size: int = 1\n    extra: int = 0"
    )
    patches.replace("up.m:Inner", by="mine:Inner", why="test")
    m = start("up.parents")

    def homes():
        outer = m.Top(**DATA).outer
        return {type(inner).__module__ for inner in (outer.made, outer.many[0], outer.plain.inner)}

    assert homes() == {"mine"}
    assert m.Outer(made=m.Inner(extra=5)).made.extra == 5
    patches.revert()
    assert homes() == {"up.m"}


CONFIGS = """
    from pydantic import dataclasses, field_serializer, model_validator

    def f(): ...

    @dataclasses.dataclass
    class Part:
        size: int = 1

        @model_validator(mode="after")
        def check(self): return self

        @field_serializer("size")
        def show(self, size): return size

    @dataclasses.dataclass
    class Child(Part):
        config: Part | None = None

    @dataclasses.dataclass
    class Tree:
        default: Child
        members: "list[Tree]"
"""


def doubled(original, self):
    self.size *= 2
    return original(self)


def test_a_class_that_pydantic_refuses_is_blamed_alone_and_leaves_the_others_working(world, patches):
    m = world.load("up.config", CONFIGS)
    patches.replace("up.config:f", by=lambda: 0, why="test")
    patches.replace("up.config:Part", by=type("Opaque", (), {"__init__": lambda self, size=1: None}), why="test")
    applied, failed = patches.diagnose()
    assert (applied.state, "Unable to generate pydantic-core schema" in failed.reason) == ("applied", True)
    assert m.Tree({"config": {"size": "2"}}, []).default.config == m.Part(2)


def test_an_inherited_validator_is_patched_on_the_named_class_alone(world, patches, start):
    world.write("up.config", CONFIGS)
    patches.wrap("up.config:Child.check", by=doubled, why="test")
    m = start("up.config")

    def sizes():
        child = m.Tree({}, [{"default": {"config": {}}, "members": []}]).members[0].default
        return child.size, child.config.size, m.Part().size

    assert sizes() == (2, 1, 1)
    patches.revert()
    assert sizes() == (1, 1, 1)


def test_a_serializer_is_patched(world, patches, start):
    world.write("up.config", CONFIGS)
    patches.replace("up.config:Part.show", by=lambda self, size: -size, why="test")
    m = start("up.config")
    shown = TypeAdapter(m.Tree).dump_python(m.Tree({"config": {}}, []))
    assert shown["default"] == {"size": -1, "config": {"size": -1}}


def test_the_hooks_of_a_field_that_is_itself_a_model_belong_to_the_parent(world, patches, start):
    world.write(
        "up.holder",
        """
        from pydantic import field_serializer
        from up.m import *

        class Holder(BaseModel):
            inner: Inner

            @field_validator("inner")
            @classmethod
            def check(cls, inner): return inner

            @field_serializer("inner")
            def show(self, inner): return "old"
        """,
    )
    patches.replace("up.holder:Holder.check", by=lambda cls, inner: type(inner)(size=9), why="test")
    patches.replace("up.holder:Holder.show", by=lambda self, inner: inner.size, why="test")
    assert start("up.holder").Holder(inner={}).model_dump() == {"inner": 9}


def test_a_validator_is_patched_under_a_plugin_of_pydantic(world):
    world.write("observer", "def new_schema_validator(*args, **kwargs): return None, None, None")
    world.install("observer", entry_points="[pydantic]\nobserver = observer")
    script = """
        from graft import Registry
        from up.parents import Outer

        patches = Registry("toy")
        patches.replace("up.m:Inner.check", by=lambda cls, size: -size, why="test")
        patches.activate()
        print(type(Outer.__pydantic_validator__).__name__, Outer(made={"size": 2}).made.size)
    """
    assert world.run(script).stdout == "PluggableSchemaValidator -2\n"


def test_a_wrapped_init_outlives_the_rebuilding_of_its_class(world, patches, start):
    world.write("up.config", CONFIGS)
    world.write("mine", "from up.config import *\n@dataclasses.dataclass\nclass Mine(Part): ...")
    patches.wrap("up.config:Child.__init__", by=lambda original, *a, **k: original(*a, size=5, **k), why="test")
    patches.wrap("up.config:Child.check", by=doubled, why="test")
    patches.replace("up.config:Part", by="mine:Mine", why="test")
    child = start("up.config").Child(config={})
    assert (child.size, type(child.config).__name__) == (10, "Mine")
    assert {record.state for record in patches.status()} == {"applied"}


def test_a_nested_class_is_rebuilt(world, patches, start):
    world.write(
        "up.nested",
        """
        from pydantic import BaseModel, model_validator

        class Space:
            class Part(BaseModel):
                size: int = 1

                @model_validator(mode="after")
                def check(self): return self
        """,
    )
    patches.wrap("up.nested:Space.Part.check", by=doubled, why="test")
    assert start("up.nested").Space.Part().size == 2
