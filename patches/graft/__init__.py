"""Versioned patches of another package, applied as it is imported. Imports neither torch nor vLLM.

Four modules tell the story: `registry` decides when a patch applies, `imports` says when a module is whole, `ledger`
finds every holder of a name, and `sites` composes its new value. Each of the others serves one action, one kind of
target or one front end.
"""

from graft.errors import PatchError
from graft.patch import State, Status
from graft.registry import Registry
from graft.targets import has

__all__ = ["PatchError", "Registry", "State", "Status", "has"]
