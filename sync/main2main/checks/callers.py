"""How upstream itself calls one of its functions."""

import ast
import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from main2main.checks.problem import Case
from main2main.index import outline, terms
from main2main.index.definitions import Class, Function, Module
from main2main.index.terms import Term
from main2main.signature import Passing, Signature

_CLASS_VARIABLE = re.compile(r"\b(\w+_(?:cls|class))\(")


class _Arguments(NamedTuple):
    positional: int
    keywords: list[str]


@dataclass(frozen=True)
class Callers:
    case: Case
    term: Term
    signature: Signature
    """Without `self`."""
    known: tuple[Term, ...] = ()
    """Modules that are known to call it, besides its own."""
    overrider: Class | None = None
    is_changed: bool = False
    """It has other parameters than at the start of the range."""

    def pass_by_name(self, parameter: str) -> bool:
        calls = itertools.chain(self._calls(parameter), self._calls_of_variables(parameter))
        return self._call_as_layer(parameter) or any(parameter in call.keywords for call in calls)

    def pass_by_position(self, parameter: str) -> bool:
        slots = [each.name for each in self.signature.positional]
        calls = itertools.chain(self._calls(parameter), self._new_calls())
        return parameter in slots and any(call.positional > slots.index(parameter) for call in calls)

    def are_only_more(self, parameter: str) -> bool:
        """The plugin has lived with callers that pass it, so a new one may not reach it either, unless inherited."""
        inherited = (each for cls in self._classes for each in cls.methods if f"{self._name}(" in each.body)
        if any(parameter in call.keywords for caller in inherited for call in _calls(caller, self._name)):
            return False
        paths = self.case.history.archive.grep(self.case.history.start, parameter)
        return any(parameter in call.keywords for call in self._calls_in(map(self.case.old.upstream.file, paths)))

    @cached_property
    def _name(self) -> str:
        return terms.leaf(self.term.removesuffix(".__init__"))

    @cached_property
    def _classes(self) -> list[Class]:
        return self.case.new.classes(self.overrider) if self.overrider else []

    def _call_as_layer(self, parameter: str) -> bool:
        """A layer is called through whichever variable holds it, so any call from those who make one may be it."""
        optional = any(each.name == parameter and not each.required for each in self.signature.parameters)
        if not self._name.startswith("forward") or not optional or self.case.is_audit:
            return False
        owner = terms.place(self.term).name.partition(".")[0]
        users = filter(None, map(self.case.new.upstream.file, self.case.history.touching(parameter)))
        return any(f"{owner}(" in user.text and f"{parameter}=" in user.text for user in users)

    def _is_shadowed(self, caller: Function) -> bool:
        """The class that overrides this function also overrides the caller, and does not go on to it."""
        classes = self._classes
        if not any(caller in cls.methods for cls in classes):
            return False
        own = [
            method for cls in classes if not cls.is_upstream and (method := self.case.new.method([cls], caller.name))
        ]
        return any(f".{caller.name}(" not in method.body for method in own)

    def _new_calls(self) -> Iterator[_Arguments]:
        """A call that gives a new argument by position need not name it. It is on a changed line, though."""
        if self.is_changed and not self._name.startswith("forward"):
            diff, called = self.case.history.diff, f".{self._name}("
            paths = [path for path in diff.touching(self._name) if any(called in line for line in diff.added(path))]
            before = [*self._calls_in(map(self.case.old.upstream.file, paths))]
            yield from (each for each in self._calls_in(map(self.case.new.upstream.file, paths)) if each not in before)

    def _calls_of_variables(self, parameter: str) -> Iterator[_Arguments]:
        """A class that the platform chooses is called through a variable, such as `communicator_cls`."""
        if self.is_changed and self.term.endswith(".__init__"):
            for module in filter(None, map(self.case.new.upstream.file, self.case.history.touching(parameter))):
                for name in set(_CLASS_VARIABLE.findall(module.text)):
                    yield from self._calls_in([module], name)

    def _calls(self, parameter: str) -> Iterator[_Arguments]:
        world = self.case.new
        modules = [world.module(term) for term in (self.term.partition(".")[0], *self.known)]
        if not self._name.startswith("forward"):
            paths = self.case.history.touching(self._name if self.case.is_audit else parameter)
            modules += map(world.upstream.file, paths)
        return self._calls_in(modules)

    def _calls_in(self, modules: Iterable[Module | None], variable: str = "") -> Iterator[_Arguments]:
        """Calls are matched by name, so those that this function could not take are left out."""
        name, signature = variable or self._name, self.signature
        functions = (each for module in modules if module and f"{name}(" in module.text for each in module.functions())
        callers = (each for each in functions if f"{name}(" in each.body and not self._is_shadowed(each))
        for call in (call for caller in callers for call in _calls(caller, name)):
            named = signature.takes(Passing.DOUBLE_STAR) or all(map(signature.get, call.keywords))
            if named and (call.positional <= len(signature.positional) or signature.takes(Passing.STAR)):
                yield call


@functools.lru_cache(maxsize=65536)
def _calls(caller: Function, name: str) -> list[_Arguments]:
    return [
        _Arguments(
            sum(not isinstance(each, ast.Starred) and getattr(each, "id", "") != "self" for each in call.args),
            [keyword.arg for keyword in call.keywords if keyword.arg],
        )
        for call in outline.calls(caller.body, name)
    ]
