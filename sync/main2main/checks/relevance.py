"""Passes over the uses that a range cannot have touched: most of a plugin, for any range."""

import re
from dataclasses import dataclass
from functools import cached_property

from main2main.checks.problem import Case
from main2main.index import terms
from main2main.index.constructors import is_immutable
from main2main.index.definitions import Class
from main2main.index.diff import words_in
from main2main.uses.records import Access, AsClass, Call, Declaration, Def, Indexing, Reference, Use

_CLASS_HEADER = re.compile(r"^-\s*class (\w+)\(|@@ class (\w+)\($", re.MULTILINE)
_DECORATOR_ALONE = re.compile(r"\n[-+] +@[\w.]*(property|method)(?=\n(?![-+] +(def |async |@))|$)")
"""Its `def` is no changed line."""


@dataclass(frozen=True)
class Relevance:
    case: Case

    @cached_property
    def _names(self) -> set[str]:
        """What the changed lines define, the files that came or went, and all that a changed class had inherited."""
        old, new, diff = self.case.old, self.case.new, self.case.history.diff
        names = set(diff.redefined)
        for path, hunks in diff.hunks.items():
            if path not in old.upstream.tree or path not in new.upstream.tree:
                names |= words_in(path)
                continue
            if _DECORATOR_ALONE.search(hunks):
                names |= self._redecorated(path)
            if "class " in hunks:
                for name in {"".join(groups) for groups in _CLASS_HEADER.findall(hunks)}:
                    was, now = (getattr(world.upstream.file(path), "definitions", {}).get(name) for world in (old, new))
                    if isinstance(was, Class) and isinstance(now, Class) and was.bases != now.bases:
                        names.update(*(words_in(base.text) for base in old.classes(was)[1:]))
        return names

    def _redecorated(self, path: str) -> set[str]:
        modules = (world.upstream.file(path) for world in (self.case.old, self.case.new))
        old, new = ({(each.term, *each.decorators) for each in module.functions()} for module in modules if module)
        return {terms.leaf(term) for term, *_ in old - new}

    @cached_property
    def _freezes(self) -> bool:
        """Whether a class became frozen. That concerns every assignment, of whatever name."""
        diff = self.case.history.diff
        for path in {*diff.containing("frozen=True"), *diff.containing("NamedTuple")}:
            old, new = (
                getattr(world.upstream.file(path), "definitions", {}) for world in (self.case.old, self.case.new)
            )
            pairs = ((was, new.get(name)) for name, was in old.items() if isinstance(was, Class))
            if any(isinstance(now, Class) and is_immutable(now) and not is_immutable(was) for was, now in pairs):
                return True
        return False

    @cached_property
    def _callbacks(self) -> set[str]:
        return self.case.catalogue.defined if "__call__" in self._names else set()

    def concerns(self, use: Use) -> bool:
        """At a glance. Whether a guard has come true is dearer to tell, and left to `is_unaffected`."""
        return bool(use.guard) or self.case.is_audit or self._is_touched(use)

    def is_unaffected(self, use: Use) -> bool:
        return (
            bool(use.guard) and not self.case.is_audit and not self._is_touched(use) and self.case.old.runs(use.guard)
        )

    def _is_touched(self, use: Use) -> bool:
        if isinstance(use, Reference):
            return not self._names.isdisjoint(use.term.replace("/", ".").split("."))
        if isinstance(use, AsClass | Declaration):
            return terms.leaf(use.term) in self._names
        if isinstance(use, Indexing):
            return terms.leaf(use.term) in self.case.history.diff.unwrapped
        if isinstance(use, Access):
            receiver, _, name = use.term.rpartition(".")
            source = terms.source(receiver)
            if (use.stored or use.altered) and self._freezes:
                return True
            # The attribute or function that gives the receiver may now give an object of another class.
            if terms.is_static(receiver) and (name in self.case.history.diff.words or source in self._names):
                return True
            return name in self._names or (source in self._names and not source[:1].isupper())
        if isinstance(use, Call):
            name = terms.leaf(use.term)
            is_method = name.islower() and name != "__init__" and not terms.is_static(use.term)
            is_touched = name in self._names or name in self.case.catalogue.assigned
            # The protocol of a callback changes apart from the method that takes it.
            return not is_method or is_touched or not self._callbacks.isdisjoint((*use.positional, *use.keywords))
        # A function of the plugin's own can only be a copy of one that changed.
        return not isinstance(use, Def) or bool(use.owner) or terms.leaf(use.term) in self._names
