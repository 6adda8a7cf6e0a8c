"""Carry active registries into other processes. A forked child needs nothing: it is a copy."""

import os
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from multiprocessing import current_process
from typing import TYPE_CHECKING, Any

from graft import imports

if TYPE_CHECKING:
    from graft.registry import Registry

_MAIN = ("__main__", "__mp_main__")
_RAY_PREFIXES = "VLLM_RAY_EXTRA_ENV_VAR_PREFIXES_TO_COPY"
_active: dict[Registry, None] = {}


@dataclass(frozen=True)
class Address:
    """How another process finds a registry: as a global, once the modules that declare its patches are imported."""

    name: str | None
    modules: tuple[str, ...]
    size: int

    @classmethod
    def of(cls, registry: Registry) -> Address:
        home = getattr(sys.modules.get(registry.home), "__dict__", {})
        name = next((name for name, value in home.items() if value is registry), None)
        modules = [registry.home, *(patch.module for patch in registry.patches)]
        loaded = dict.fromkeys("__main__" if name in _MAIN else name for name in modules if name in sys.modules)
        return cls(name, tuple(loaded), len(registry.patches))

    def find(self) -> Registry | None:
        if self.name is None:
            return None
        home, *_ = map(imports.load, self.modules)
        return getattr(home, self.name, None)


def pass_on(registry: Registry) -> None:
    _active[registry] = None
    # multiprocessing hands this mapping down to each child, and a spawned child unpickles it before its task.
    current_process()._config["graft"] = _ActiveRegistries()  # type: ignore[attr-defined]
    # Ray's workers load the plugin by its entry point, but see only the variables that vLLM copies to them.
    if any(name.startswith("GRAFT_") for name in os.environ) and "GRAFT_" not in os.environ.get(_RAY_PREFIXES, ""):
        os.environ[_RAY_PREFIXES] = f"{os.environ.get(_RAY_PREFIXES, '')},GRAFT_".lstrip(",")


def withhold(registry: Registry) -> None:
    _active.pop(registry, None)


class _ActiveRegistries:
    def __reduce__(self) -> tuple[Any, ...]:
        return _inherit, ([(registry.name, Address.of(registry)) for registry in _active],)


def _inherit(registries: Iterable[tuple[str, Address]]) -> _ActiveRegistries:
    for name, address in registries:
        if registry := address.find():
            registry.activate()
        # A plugin may declare the rest from its entry point. For a script there is nobody to do that.
        if "__main__" in address.modules and (registry is None or len(registry.patches) < address.size):
            message = f"this process lacks patches of {name!r}: declare them at the top level of a module"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
    return _ActiveRegistries()
