"""pydantic, in shapes that vLLM's configs do not cover. For those, see test_vllm.py."""

import pytest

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


def test_a_validator_that_pydantic_refuses_is_blamed_alone_and_leaves_the_class_working(world, patches):
    m = world.load(
        "up.config",
        """
        from pydantic import dataclasses, model_validator

        def f(): ...

        @dataclasses.dataclass
        class Config:
            size: int

            @model_validator(mode="after")
            def check(self): return self
        """,
    )
    patches.replace("up.config:f", by=lambda: 0, why="test")
    patches.replace("up.config:Config.check", by=lambda *args, **kwargs: 0, why="test")
    assert [record.state for record in patches.diagnose()] == ["applied", "failed"]
    assert m.Config(size="1").size == 1
