"""Shares work between processor cores. A forked worker starts with all that was read so far, and copies none of it."""

import gc
import itertools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_inherited: list[Callable[[int], Any]] = []
"""How a worker gets a closure, which cannot be pickled."""


def available() -> int:
    """Only on Linux is it safe to fork."""
    return min(len(os.sched_getaffinity(0)), 8) if sys.platform == "linux" else 1


def share[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], *, meanwhile: Callable[[], None]
) -> Iterator[Result]:
    """The results in order. The first item is done here, after `meanwhile`, and each other one in a worker."""
    if len(items) < 2:
        meanwhile()
        yield from map(work, items)
        return
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    _inherited[:] = [lambda index: work(items[index])]
    with ProcessPoolExecutor(len(items) - 1, multiprocessing.get_context("fork"), _watch_parent) as pool:
        others = pool.map(_run, range(1, len(items)))
        _inherited.clear()
        meanwhile()
        yield from itertools.chain([work(items[0])], others)


def _run(index: int) -> Any:
    return _inherited[0](index)


def _watch_parent() -> None:
    """A worker of a killed run would wait for ever, and hold that run's locks."""
    import multiprocessing.connection
    import threading

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            multiprocessing.connection.wait([parent.sentinel])
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def without_collector() -> Iterator[None]:
    """Syntax trees are millions of small objects that stay alive, and visiting them would take a third of the time."""
    gc.collect()  # What is garbage by now would be frozen too.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
