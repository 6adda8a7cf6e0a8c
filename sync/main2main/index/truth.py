"""Decides guards at one revision."""

import ast
from typing import TYPE_CHECKING

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from main2main.index import terms
from main2main.index.conditions import (
    All,
    Condition,
    Fixed,
    Flag,
    Guard,
    Has,
    InVersions,
    IsRelease,
    Not,
    Takes,
    Tried,
    TypeChecking,
    in_versions,
)
from main2main.index.constructors import callable_of
from main2main.index.definitions import Class, Function, Module
from main2main.index.terms import Term

if TYPE_CHECKING:
    from main2main.index.world import World


class Truth:
    """Each answer is True, False, or None where the revision alone does not decide."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._known: dict[Condition, bool | None] = {}

    def allows(self, guard: Guard) -> bool:
        return all(self.of(condition) is not False for condition in guard)

    def of(self, condition: Condition) -> bool | None:
        if condition not in self._known:
            self._known[condition] = None
            self._known[condition] = self._decide(condition)
        return self._known[condition]

    def _decide(self, condition: Condition) -> bool | None:
        revision = self._world.revision
        match condition:
            case Fixed(value):
                return value
            case TypeChecking() | Tried():
                return None
            case Not(inner):
                return None if (value := self.of(inner)) is None else not value
            case All(conditions):
                values = set(map(self.of, conditions))
                return False if False in values else None if None in values else True
            case IsRelease(version):
                return revision.release is not None and self.of(in_versions(f"=={version}"))
            case InVersions(specifier):
                return SpecifierSet(specifier).contains(Version(self._world.version(revision)).base_version)
            case Has(term):
                return self._has(term)
            case Takes(callee, parameter):
                target = callable_of(self._world, callee)
                return None if target is None else parameter in target.signature.names
            case Flag(term):
                return self._flag(term)

    def _has(self, term: Term) -> bool | None:
        parent, dot, name = term.rpartition(".")
        if not dot:
            return self._world.exists(term) if terms.is_upstream(term) else None
        if member := self._world.find(term):
            if not member.owner.is_upstream:
                return None
            if not isinstance(member.owner, Class) or member.entry.definitions:
                return True
            # On the class itself, a field without a default is not there.
            is_instance = self._world.owner(parent) is not None
            if member.entry.bindings and not is_instance:
                return None if _only_declares(member.owner, name) else True
            return True if is_instance and self._world.always_sets(member.owner, name) else None
        match self._world.resolve(parent):
            case [Module(is_upstream=True)]:
                return False
            case [Class(is_upstream=True) as cls] if terms.is_static(parent) and not name.startswith("__"):
                return False if self._world.is_traceable(cls) else None
            case [] if terms.is_upstream(parent) and terms.is_static(parent) and self._has(parent) is False:
                return False
        return None  # A subclass, or anyone who holds the object, may add it.

    def _flag(self, term: Term) -> bool | None:
        member = self._world.find(term)
        if member is None or not isinstance(member.owner, Module) or member.owner.is_upstream:
            return None
        match member.entry:
            case [[(Function() as function, ())], []]:
                return self.of(function.truth) if function.text.count("return ") == 1 else None
            case [[], [binding]] if binding.imported and not binding.guard:
                return self.of(Flag(binding.values[0]))
            case [[], bindings] if f"global {terms.leaf(term)}" not in member.owner.text:
                live = [binding for binding in bindings if self.allows(binding.guard)]
                if not any(binding.guard or not isinstance(binding.truth, Fixed) for binding in bindings):
                    return None  # A switch that a person sets, not a fact about upstream.
                sure = [at for at, binding in enumerate(live) if binding.guard and self.of(All(binding.guard))]
                values = {self.of(binding.truth) for binding in live[sure[-1] if sure else 0 :]}
                return values.pop() if len(values) == 1 else None
        return None


def _only_declares(cls: Class, name: str) -> bool:
    nodes = (node for statement in cls.statements if name in statement.entries for node in statement.nodes)
    return any(isinstance(node, ast.AnnAssign) and isinstance(node.value, ast.Call | None) for node in nodes)
