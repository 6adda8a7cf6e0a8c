"""Finds what became of a module, symbol or member in the change that removed it."""

import ast
import difflib
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from main2main.index import terms
from main2main.index.aliases import aliased
from main2main.index.definitions import Class, Definition, Function, Module
from main2main.index.diff import Diff, words_in
from main2main.index.snapshot import term_of
from main2main.index.terms import Term, step
from main2main.index.world import World

_WORD = re.compile(r"\w+")
_SAME_FILE = 0.5
_SAME_BODY = 0.7
_TELLING_BODY = 3
"""Lines. Any two stubs look alike."""


@dataclass(frozen=True)
class Succession:
    before: World
    after: World
    diff: Diff

    def of(self, term: Term) -> Term | None:
        return self._of_name(term) if "." in term else self._of_module(term)

    def of_alias(self, term: Term) -> Term | None:
        """Of a module's name that only stood for another."""
        home = self.before.module(term.partition(".")[0])
        return self._only(aliased(home, terms.leaf(term))) if home else None

    def of_patched(self, term: Term) -> Term | None:
        """A patch of a module's import is for the functions that use it there, so it goes where they went."""
        home, name = self.before.module(term.partition(".")[0]), terms.leaf(term)
        if home is None or name in home.names:
            return None
        paths = (path for path in self.diff.containing(name) if name in words_in(" ".join(self.diff.added(path))))
        users, modules = _users(home, name), filter(None, map(self.after.upstream.file, paths))
        return self._only(step(each.term, name) for each in modules if users & _users(each, name))

    def _only(self, candidates: Iterable[Term]) -> Term | None:
        found = set(filter(self.after.exists, candidates))
        return found.pop() if len(found) == 1 else None

    def _of_module(self, term: Term) -> Term | None:
        module = self.before.module(term)
        if module is None:
            return None
        lines = set(map(str.strip, module.text.split("\n")))
        if not module.definitions and not module.names:
            return self._of_package(term)
        fresh = [path for path in self.diff.hunks if path not in self.before.upstream.tree]
        scores = {path: _overlap(lines, set(self.diff.added(path))) for path in fresh}
        best = max(scores, key=scores.__getitem__, default=None)
        successor = self.after.upstream.file(best) if best and scores[best] >= _SAME_FILE else None
        return successor.term if successor and 2 * len(successor.names & module.names) >= len(module.names) else None

    def _of_package(self, term: Term) -> Term | None:
        """A package without code of its own went where its modules went."""
        inside = [term_of(path) for path in self.diff.hunks if path.startswith(f"{term}/") and "__init__" not in path]
        moved = {each.removeprefix(term): self._of_module(each) for each in inside}
        homes = {new.removesuffix(rest) for rest, new in moved.items() if new and new.endswith(rest)}
        return homes.pop() if len(homes) == 1 else None

    def _of_name(self, term: Term) -> Term | None:
        scope, _, name = term.rpartition(".")
        member = self.before.find(term)
        if member is None:
            return None
        if isinstance(member.owner, Class):
            return self._renamed(term, [scope])
        imported = [value for binding in member.entry.bindings if binding.imported for value in binding.values]
        home = self.before.resolve(term)[:1] if imported else ()
        origin = home[0].term if home and isinstance(home[0], Definition | Module) else next(iter(imported), term)
        if not terms.is_upstream(origin):
            return None
        if origin != term:
            local = self._renamed(term, [scope]) if self.after.module(scope) else None
            return local or (origin if self.after.exists(origin) else self.of(origin))
        if forwarded := self._forwarded_to(term):
            return forwarded
        changed = [module for module in map(self.after.upstream.file, self.diff.containing(name)) if module]
        moved = [
            step(each.term, name) for each in changed if name in each.names and not self._was_defined(each.term, name)
        ]
        if moved:
            return max(moved, key=lambda candidate: self._likeness(term, candidate))
        same_file = [scope] if self.after.module(scope) else []
        fresh = [term_of(path) for path in self.diff.hunks if path not in self.before.upstream.tree]
        return self._renamed(term, same_file + fresh)

    def _forwarded_to(self, term: Term) -> Term | None:
        """A deprecated name, that only called the function which stays."""
        function = self.before.function(term)
        match function.code if function else None:
            case [ast.Return(ast.Call(callee, arguments, keywords))] if function:
                passed = [ast.unparse(each) for each in (*arguments, *(keyword.value for keyword in keywords))]
                target = self.after.function(function.reader().value(callee))
                is_plain = target and passed == function.signature.names == target.signature.names
                return target.term if target and is_plain and target.is_upstream else None
        return None

    def _was_defined(self, module: Term, name: str) -> bool:
        before = self.before.module(module)
        return before is not None and name in before.names

    def _renamed(self, term: Term, scopes: list[Term]) -> Term | None:
        """A name that is new in one of these scopes, and that took the old one's place in its uses or has its body."""
        name, home = terms.leaf(term), term.partition(".")[0]
        paths = self.diff.containing(name)
        # Other files may just drop their own versions of it, so its own file's word counts as much as all of theirs.
        votes = self._votes(name, paths) | self._votes(name, [path for path in paths if term_of(path) == home])
        scores: dict[Term, float] = {}
        for scope in scopes:
            for candidate in self._new_names(scope, set(votes)):
                share = votes[terms.leaf(candidate)] / 100
                if not self._takes_alike(term, candidate):
                    continue
                likeness = self._likeness(term, candidate)
                is_respelt = likeness >= 0.3 and _akin(term, candidate) >= 0.8
                if (
                    likeness >= _SAME_BODY
                    or is_respelt
                    or (share >= 0.4 and self._is_same_kind(term, candidate, likeness, share))
                ):
                    scores[candidate] = share + likeness
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        return ranked[0] if ranked and (len(ranked) == 1 or scores[ranked[0]] > scores[ranked[1]] + 0.1) else None

    def _votes(self, name: str, paths: list[str]) -> Counter[str]:
        """For each word, the percentage of the removed lines with the name that came back with that word for it."""
        votes, mentions, word = Counter[str](), 0, re.compile(rf"\b{name}\b")
        for path in paths:
            added = set(self.diff.added(path))
            for line in self.diff.removed(path):
                first, *rest = word.split(line) if name in line else [line]
                if rest and not line.startswith("#"):
                    mentions += 1
                    starts = (_WORD.match(each, len(first)) for each in added if each.startswith(first))
                    votes.update({match[0] for match in starts if match and match[0].join([first, *rest]) in added})
        return Counter({other: 100 * count // mentions for other, count in votes.items()})

    def _new_names(self, scope: Term, voted: set[str]) -> list[Term]:
        names = voted.union(
            *(each.definitions for each in self.after.resolve(scope) if isinstance(each, Class | Module))
        )
        members = (self.after.find(term) for name in sorted(names) if not self.before.exists(term := step(scope, name)))
        return [
            step(scope, terms.leaf(member.term))
            for member in members
            if member and (self.before.resolve(scope) or not any(each.imported for each in member.entry.bindings))
        ]

    def _takes_alike(self, term: Term, candidate: Term) -> bool:
        """A function that keeps fewer than half of its parameters is another function."""
        old, new = self._definition(self.before, term), self._definition(self.after, candidate)
        if not (isinstance(old, Function) and isinstance(new, Function)):
            return True
        before, after = (set(each.signature.without_self().names) for each in (old, new))
        return 2 * len(before & after) >= len(before) or len(before) == len(after)

    def _is_same_kind(self, term: Term, candidate: Term, likeness: float, share: float) -> bool:
        old, new = self._definition(self.before, term), self._definition(self.after, candidate)
        akin = _akin(term, candidate) >= 0.5
        if old is None or new is None:
            return old is new and (akin or share >= 0.75)
        is_twin = isinstance(old, Function) and isinstance(new, Function) and old.signature.names == new.signature.names
        return type(old) is type(new) and (akin or likeness >= 0.3 or (is_twin and len(_body(old)) < _TELLING_BODY))

    def _likeness(self, term: Term, candidate: Term) -> float:
        old, new = self._definition(self.before, term), self._definition(self.after, candidate)
        if old is None or new is None or type(old) is not type(new):
            return 0
        first, second = _body(old), _body(new)
        return (
            _overlap(first, second)
            if len(first) >= _TELLING_BODY or (first == second != set() and len(old.text) > 120)
            else 0
        )

    @staticmethod
    def _definition(world: World, term: Term) -> Definition | None:
        member = world.find(term)
        if member and member.entry.definitions:
            return member.entry.definitions[0][0]
        return (world.function(term) or world.cls(term)) if member and isinstance(member.owner, Module) else None


def _users(module: Module, name: str) -> set[str]:
    """The functions that use a name of their module, by their own names in it."""
    return {
        terms.place(each.term).name
        for each in module.functions()
        if each.mentions(name) and name not in each.locals and not each.signature.get(name)
        if any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(each.node))
    }


def _akin(term: Term, other: Term) -> float:
    return difflib.SequenceMatcher(None, terms.leaf(term), terms.leaf(other)).ratio()


def _body(definition: Definition) -> set[str]:
    lines = (line.strip() for line in definition.body.replace(definition.name, "").split("\n"))
    return {line for line in lines if len(line) > 3 and not line.startswith("#")}


def _overlap(first: set[str], second: set[str]) -> float:
    return 2 * len(first & second) / (len(first) + len(second) or 1)
