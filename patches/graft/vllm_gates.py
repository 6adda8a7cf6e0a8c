"""Keep vLLM from starting once a patch has failed.

vLLM logs an error from a plugin and carries on, unpatched or on another platform. So a failure is remembered,
and raised again at the points below, which every start passes and where nothing catches it. A healthy process
never loads this module.
"""

from collections.abc import Callable
from typing import Any

from graft.errors import PatchError
from graft.registry import Registry

GATES = (
    "vllm.plugins:load_general_plugins",  # the first that any process passes after the platform plugins
    "vllm.engine.arg_utils:EngineArgs.create_engine_config",  # the front end, after the general plugins
    "vllm.v1.worker.worker_base:WorkerBase.__init__",  # a worker, after the general plugins
    "vllm.v1.worker.worker_base:WorkerWrapperBase.initialize_from_config",  # a worker, with the model's code imported
    "vllm.v1.engine.core:EngineCore._initialize_kv_caches",  # the engine core, after the general plugins
)

_failures: dict[Registry, PatchError] = {}


class _Gates(Registry):
    # A gate that some version of vLLM lacks must not take the others down with it.
    _tolerant = True


def _refuse(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    for error in _failures.values():
        raise PatchError(error.target, error.cause, error.declared) from error
    return original(*args, **kwargs)


_gates = _Gates("graft")
for _target in GATES:
    _gates.wrap(_target, by=_refuse, why="A patch has failed.")


def shut(registry: Registry, error: PatchError) -> None:
    _failures.setdefault(registry, error)
    _gates.activate()


def reopen(registry: Registry) -> None:
    if _failures.pop(registry, None) and not _failures:
        _gates.revert()
