"""Call back when a module has run to its end, before its importer sees it.

wrapt's post-import hooks do not serve. They fire at once for a module that is still executing or is lazy, they fire
only once, so a reload or a second try of a failed import would go unpatched, and they cannot be withdrawn.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib import _bootstrap, util
from importlib.machinery import ModuleSpec
from threading import get_ident
from types import ModuleType
from typing import Any

type Watcher = Callable[[str], None]

_watchers: dict[str, list[Watcher]] = {}
_finishing: dict[str, int] = {}
"""The thread that is running a module's callbacks, for which alone the module is whole."""


def load(name: str) -> ModuleType:
    # Unlike `import_module`, this takes a half-imported module where waiting for another thread would deadlock.
    try:
        __import__(name)
    except _bootstrap._DeadlockError:  # type: ignore[attr-defined]
        __import__(name)  # the other thread had not put it in `sys.modules` when the first try began
    return sys.modules[name]


def unfinished(name: str) -> bool:
    """Whether the module is in `sys.modules` with its body still running."""
    return getattr(_spec(name), "_initializing", False) and _finishing.get(name) != get_ident()


def whole(name: str) -> bool:
    return sys.modules.get(name) is not None and not (_asleep(name) or unfinished(name))


def blocker(error: BaseException) -> str | None:
    """The half-imported module that this error is about, if any: the same code may work once that has finished."""
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        return next(filter(unfinished, (f"{error.obj.__name__}.{error.name}", error.obj.__name__)), None)
    if isinstance(error, ImportError) and error.name and unfinished(error.name):
        return error.name
    return None


def watch(name: str, watcher: Watcher) -> None:
    """Call `watcher` after each import or reload of the module that starts from now on."""
    if sys.meta_path[0] is not _Finder:
        sys.meta_path[:] = [_Finder, *(finder for finder in sys.meta_path if finder is not _Finder)]
    watchers = _watchers.setdefault(name, [])
    if watcher not in watchers:
        watchers.append(watcher)
    if _asleep(name) and not isinstance(_spec(name).loader, _Loader):
        _spec(name).loader = _Loader(_spec(name))
    elif name not in sys.modules:
        # Another thread may be past the finders and not yet in `sys.modules`, where neither hook would see it.
        _bootstrap._lock_unlock_module(name)  # type: ignore[attr-defined]


def unwatch(name: str, watcher: Watcher) -> None:
    _watchers[name] = [other for other in _watchers.get(name, ()) if other != watcher]


def after(name: str, callback: Callable[[], None]) -> None:
    """Call back once, when an import that is already under way ends, whether well or badly."""
    if spec := _spec(name):
        vars(spec).setdefault("_graft_callbacks", []).append(callback)
        if not isinstance(spec, _Awaited):
            spec.__class__ = type("ModuleSpec", (_Awaited, type(spec)), {})
    if not unfinished(name):  # another thread finished it meanwhile
        callback()


def _spec(name: str) -> Any:
    module = sys.modules.get(name)
    # A plain `module.__spec__` would wake a lazy module.
    return object.__getattribute__(module, "__dict__").get("__spec__") if issubclass(type(module), ModuleType) else None


def _asleep(name: str) -> bool:
    """Whether `LazyLoader` has put off running the module until its first use."""
    return name not in _finishing and type(sys.modules.get(name)) is util._LazyModule  # type: ignore[attr-defined]


def _finish(name: str, callbacks: Iterable[Callable[[], None]]) -> None:
    package, _, child = name.rpartition(".")
    siblings = vars(sys.modules[package]) if package in sys.modules and name in sys.modules else {}
    # Python binds `package.child` only later, and a replacement that is imported now may spell it so.
    lent = child not in siblings
    siblings.setdefault(child, sys.modules.get(name))
    _finishing[name] = get_ident()
    try:
        for callback in callbacks:
            callback()
    finally:
        _finishing.pop(name, None)
        if lent:
            del siblings[child]


class _Awaited:
    """Mixed into the spec of a running module. Clearing `_initializing` is the last thing that its import does."""

    name: str

    def __setattr__(self, attribute: str, value: object) -> None:
        if attribute != "_initializing" or value:
            return super().__setattr__(attribute, value)
        callbacks = vars(self)["_graft_callbacks"]
        try:
            _finish(self.name, _drain(callbacks))  # before the flag, which lets other threads take the module
        except BaseException:
            sys.modules.pop(self.name, None)  # or the next import would succeed, unpatched
            raise
        finally:
            super().__setattr__(attribute, value)
            super().__setattr__("__class__", type(self).__bases__[-1])
        for callback in _drain(callbacks):  # from a thread that came between the two
            callback()
        return None


def _drain(callbacks: list[Callable[[], None]]) -> Iterator[Callable[[], None]]:
    while callbacks:
        yield callbacks.pop(0)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not _watchers.get(name):
            return None
        for finder in sys.meta_path[sys.meta_path.index(_Finder) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if spec.loader and not isinstance(spec.loader, _Loader):
                    spec.loader = _Loader(spec)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._loader, attribute)

    def exec_module(self, module: ModuleType) -> None:
        name = self._spec.name
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        _finish(name, [partial(watcher, name) for watcher in _watchers[name]])
