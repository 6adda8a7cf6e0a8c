"""Versioned patches of another package, applied as it is imported. Imports neither torch nor vLLM.

The core, in reading order:

    patch, targets   what a declaration says
    registry         when it applies; `imports` tells it that a module has finished loading
    ledger           puts patches on and takes them off, a batch at a time
    sites            one name's new value, made by `replacing`, `wrapping` and `editing`
    dependents       who else kept the old value: `aliases`, `pydantic_schemas`, `pytorch`

Each of the other modules serves one kind of target, one check or one front end.
"""

from graft.errors import PatchError
from graft.patch import State, Status
from graft.registry import Registry
from graft.targets import has

__all__ = ["PatchError", "Registry", "State", "Status", "has"]
