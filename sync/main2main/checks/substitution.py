"""Whether the plugin's function can take the calls that upstream makes to the one that it stands in for."""

import ast
import functools
from collections.abc import Iterator
from dataclasses import dataclass

from main2main.changes import SignatureChanged
from main2main.checks.calls import is_renamed
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role
from main2main.index import outline, terms
from main2main.index.definitions import Module
from main2main.index.terms import Term
from main2main.signature import Parameter, Passing, Signature


@dataclass(frozen=True)
class Substitution:
    case: Case
    own: Signature
    old: Signature
    new: Signature
    old_term: Term
    new_term: Term
    callers: tuple[Term, ...] = ()
    """Modules that are known to call it, besides its own."""

    def problems(self, kind: Kind) -> Iterator[Problem]:
        name = terms.leaf(self.new_term)
        for parameter, fault in self._faults():
            yield Problem(
                kind,
                self.old_term,
                Role.DEFINITION,
                f"`{short(self.old_term)}` {fault}.",
                "Give the plugin's version upstream's parameters, and use or forward the new ones.",
                f"{terms.leaf(self.old_term)}{self.old}" if self.old != self.new else "",
                f"{name}{self.new}",
                SignatureChanged(terms.place(self.new_term), self.old, self.new),
                detail=parameter,
            )

    def _faults(self) -> Iterator[tuple[str, str]]:
        own, new = _without_self(self.own), _without_self(self.new)
        mine, theirs = ([each.name for each in signature.positional] for signature in (own, new))
        # The plugin's own name for one of upstream's positions.
        aliases = {
            name: other for name, other in zip(theirs, mine, strict=False) if not own.get(name) and not new.get(other)
        }
        for parameter in (each for each in new.parameters if not each.variadic):
            name = parameter.name
            position = theirs.index(name) if name in theirs else None
            if name in aliases:
                if fault := self._aliased(parameter, aliases[name]):
                    yield name, fault
            elif own.get(name):
                moved = position is not None and mine[position : position + 1] != [name]
                if (
                    moved
                    and not (name not in mine and own.takes(Passing.STAR))
                    and self._is_passed(name, position, False)
                ):
                    yield name, f"is called with `{name}` at another position than the plugin's version has it"
            else:
                by_name = not own.takes(Passing.DOUBLE_STAR)
                unplaced = None if own.takes(Passing.STAR) else position
                if (parameter.required and by_name and not own.takes(Passing.STAR)) or self._is_passed(
                    name, unplaced, by_name
                ):
                    yield name, f"is called with `{name}`, which the plugin's version does not take"
        if not (new.takes(Passing.STAR) or new.takes(Passing.DOUBLE_STAR)):
            for each in own.parameters:
                if each.required and not new.get(each.name) and each.name not in aliases.values():
                    yield each.name, f"is called without `{each.name}`, which the plugin's version needs"

    def _aliased(self, parameter: Parameter, alias: str) -> str | None:
        name = parameter.name
        if self.old.get(alias) and not self.old.get(name) and not is_renamed(self.old, self.new, alias, name):
            return f"takes `{name}` where `{alias}` was"
        if not self.own.takes(Passing.DOUBLE_STAR) and self._is_passed(name, None, True):
            return f"is called with `{name}=`, which the plugin's version calls `{alias}`"
        return None

    def _is_passed(self, name: str, position: int | None, by_name: bool) -> bool:
        """Whether some call upstream gives this parameter at this position, or by its name."""
        world, history = self.case.new, self.case.history
        modules = [world.module(term) for term in (self.new_term.partition(".")[0], *self.callers)]
        called = terms.place(self.new_term).name.removesuffix(".__init__").rpartition(".")[2]
        if called.startswith("forward"):
            # A layer is called through whichever variable holds it, so any call from its users may be the one.
            owner = terms.place(self.new_term).name.partition(".")[0]
            users = filter(None, map(world.upstream.file, history.touching(name)))
            if by_name and any(f"{owner}(" in user.text and f"{name}={name}" in user.text for user in users):
                return True
        elif self.case.is_audit:
            modules += map(world.upstream.file, history.touching(called))
        else:
            modules += map(world.upstream.file, history.touching(name))
        new = _without_self(self.new)
        for module in filter(None, modules):
            for count, keywords in _calls(module, called) if called in module.text else ():
                fits = new.takes(Passing.DOUBLE_STAR) or all(map(new.get, keywords))
                if fits and (count <= len(new.positional) or new.takes(Passing.STAR)):
                    if (by_name and name in keywords) or (position is not None and position < count):
                        return True
        parameter = new.get(name)
        return position is not None and parameter is not None and parameter.required and self.old != self.new


def _without_self(signature: Signature) -> Signature:
    return signature.bound() if signature.names[:1] in (["self"], ["cls"]) else signature


@functools.lru_cache(maxsize=4096)
def _calls(module: Module, name: str) -> list[tuple[int, list[str]]]:
    """The number of positional arguments of each call, and its keywords."""
    return [
        (
            sum(not isinstance(each, ast.Starred) and getattr(each, "id", "") != "self" for each in call.args),
            [keyword.arg for keyword in call.keywords if keyword.arg],
        )
        for call in outline.calls(module.text, name)
    ]
