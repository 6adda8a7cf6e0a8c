"""Objects that the plugin gets from `with`, or out of a tuple. The names say nothing, so that none can be guessed."""

import pytest

from tests.main2main.checks.tools import check

SOURCE = """
from contextlib import asynccontextmanager, contextmanager
from typing import NamedTuple, Self

class Pool:
    def {method}(self): ...
    def __enter__(self): return self
class Lease:
    def free(self): ...
    def __enter__(self) -> Pool: ...
    async def __aenter__(self) -> Pool: ...
class Own(Pool):
    def __enter__(self) -> Self: ...
class Both(NamedTuple):
    lease: Lease
    pool: Pool

@contextmanager
def pooled() -> Iterator[Pool]: ...
@contextmanager
def generated() -> Generator[Pool, None, None]: ...
@asynccontextmanager
async def awaited() -> AsyncIterator[Pool]: ...
def managed() -> AbstractContextManager[Pool]: ...
def pair() -> tuple[Lease, Pool]: ...
def pairs() -> list[tuple[Lease, Pool]]: ...
def pools() -> tuple[Pool, ...]: ...
def table() -> dict[Lease, Pool]: ...
def both() -> Both: ...
"""
OLD, NEW = SOURCE.format(method="free"), SOURCE.format(method="count").replace("count(self)", "count(self, a, b)")


def user(binding, use):
    block = "    " * binding.endswith(":")
    return (
        f"from vllm import core\nasync def run(given: tuple[core.Lease, core.Pool]):\n    {binding}\n    {block}{use}"
    )


@pytest.mark.parametrize(
    "binding",
    [
        "with core.Pool() as it:",
        "with core.Own() as it:",
        "with core.Lease() as it:",
        "async with core.Lease() as it:",
        "with core.pooled() as it:",
        "with core.generated() as it:",
        "async with core.awaited() as it:",
        "with core.managed() as it:",
        "_, it = core.pair()",
        "*_, it = core.pair()",
        "_, it = given",
        "it = core.pair()[1]",
        "it = core.pair()[-1]",
        "_, it = core.both()",
        "it, _ = core.pools()",
        "it, _ = core.Pool(), core.Lease()",
        "for _, it in core.pairs():",
        "for _, it in zip(core.pairs(), core.pools()):",
    ],
)
def test_the_receiver_is_known(tmp_path, binding):
    (finding,) = check(tmp_path, OLD, NEW, user(binding, "it.free()  # !symbol-removed"))
    assert finding.symbol == "vllm.core.Pool.free"


@pytest.mark.parametrize(
    "binding",
    [
        "with open('a') as it:",
        "it, _ = core.pair()",
        "it, *_ = core.both()",
        "_, *it = core.pair()",
        "it = core.pair()[0]",
        "it = core.pair()[2]",
        "_, it = core.pair()[::-1]",
        "it, _ = core.table()",
        "it, other = core.Pool(), core.Lease(); it, other = other, it",
    ],
)
def test_it_is_not_taken_for_its_neighbour(tmp_path, binding):
    check(tmp_path, OLD, NEW, user(binding, "it.free()"))


def test_an_element_that_became_another_class(tmp_path):
    new = OLD.replace("def pair() -> tuple[Lease, Pool]", "def pair() -> tuple[Lease, Both]")
    check(tmp_path, OLD, new, user("_, it = core.pair()", "it.free()  # !symbol-removed"))


def test_a_tuple_that_grew_is_one_finding_and_none_for_its_elements(tmp_path):
    new = OLD.replace("def pair() -> tuple[Lease, Pool]", "def pair() -> tuple[Lease, Both, Pool]")
    check(tmp_path, OLD, new, user("_, it = core.pair()  # !return-shape", "it.free()"))


@pytest.mark.parametrize("binding", ["_, pool = untyped()", "with untyped() as pool:"])
def test_where_nothing_is_declared_the_name_still_leads_to_a_guess(tmp_path, binding):
    code = user(binding, "pool.free()  # !symbol-removed") + "\nfrom vllm.core import Pool\ndef untyped(): ..."
    check(tmp_path, OLD, NEW, code)
