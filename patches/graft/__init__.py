"""Versioned patches of another package, applied as it is imported. Imports neither torch nor vLLM."""

from graft.errors import PatchError
from graft.patch import State, Status
from graft.registry import Registry
from graft.targets import has

__all__ = ["PatchError", "Registry", "State", "Status", "has"]
