"""A pytest plugin: the `apply_patches` fixture."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pytest

from graft.registry import Registry


@pytest.fixture
def apply_patches() -> Iterator[Callable[[Registry], Registry]]:
    """Call it with a registry to activate that for this test alone. One that is already active stays so."""
    with ExitStack() as cleanup:

        def apply(registry: Registry) -> Registry:
            if not registry.active:
                cleanup.callback(registry.revert)
                registry.activate()
            return registry

        yield apply
