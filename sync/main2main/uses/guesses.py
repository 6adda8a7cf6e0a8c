"""Gives a type to receivers that nothing declares, such as `runner` in `self.runner.positions`.

A guess needs the variable's name to be the end of a class's name, and that class to have the attributes that the
file reads from the variable. Failing that, the member that is read must point to one class that the range changed.
"""

import re
from functools import cached_property

from main2main.index import terms
from main2main.index.definitions import Class
from main2main.index.diff import Diff
from main2main.index.terms import Term, step
from main2main.index.world import World
from main2main.uses.catalogue import Catalogue
from main2main.uses.records import Access, Call, Reference, Subclass

_ENOUGH_ATTRIBUTES = 3
"""For a name that is only the end of the class's, as `config` is of hundreds."""
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z][a-z0-9]*")


def is_distinctive(name: str) -> bool:
    """Three words or more. A shorter name may as well belong to torch or transformers."""
    return name.strip("_").count("_") >= 2


class Guesser:
    def __init__(self, catalogue: Catalogue, world: World, diff: Diff) -> None:
        self._catalogue, self._world, self._diff = catalogue, world, diff
        self._providers: dict[str, list[Class]] = {}
        self._read: dict[str, dict[str, set[str]]] = {}
        self._guesses: dict[tuple[str, str], Term] = {}
        self._receivers: dict[tuple[str, Term], Term] = {}

    @cached_property
    def _classes(self) -> dict[str, list[Term]]:
        """The classes that the plugin defines or imports, by each ending of their names."""
        known = [use.term for _, use, _ in self._catalogue.all(Subclass)]
        known += [use.term for _, use, _ in self._catalogue.all(Reference) if terms.is_upstream(use.term)]
        found: dict[str, list[Term]] = {}
        for term in dict.fromkeys(known):
            words = [word.lower() for word in _WORD.findall(terms.leaf(term))] if "." in term else []
            for start in range(len(words)):
                found.setdefault("".join(words[start:]), []).append(term)
        return found

    def anchored(self, file: str, use: Access | Call) -> Access | Call:
        """The use, with its receiver replaced by a guess if it cannot be resolved."""
        term = self._anchor(file, use.term)
        receiver, _, name = term.rpartition(".")
        if (
            receiver
            and not terms.is_static(receiver)
            and not self._world.resolve(receiver)
            and (cls := self._provider(terms.leaf(receiver), name, getattr(use, "keywords", ())))
        ):
            term = f"{cls.term}.{terms.CALL}.{name}"
        return use if term is use.term else use._replace(term=term)

    def _provider(self, variable: str, name: str, keywords: tuple[str, ...]) -> Class | None:
        """The class in which the range changed a member of this name, if the use singles it out."""
        is_telling = is_distinctive(name) and name in self._diff.edited
        if name not in self._providers:
            paths = self._diff.edited[name] if is_telling else self._diff.unset.get(name, ())
            self._providers[name] = self._world.providers(paths, name)
        classes = self._providers[name]
        if not is_telling:
            return self._common_base([cls for cls in classes if variable.replace("_", "").endswith(cls.name.lower())])
        owners = filter(None, (self._world.cls(each.owner) for each in self._catalogue.methods.get(name, ())))
        methods = {cls: self._world.method([cls], name) for cls in (*classes, *owners)}
        fitting = [cls for cls, method in methods.items() if method and method.parameter_words.issuperset(keywords)]
        return self._common_base(fitting) if classes else None

    def _common_base(self, classes: list[Class]) -> Class | None:
        return next((cls for cls in classes if all(cls in self._world.ancestry(other) for other in classes)), None)

    def _anchor(self, file: str, term: Term) -> Term:
        receiver, _, name = term.rpartition(".")
        anchored = self._receiver(file, receiver)
        return term if anchored is receiver or not receiver else f"{anchored}.{name}"

    def _receiver(self, file: str, term: Term) -> Term:
        if not term or self._world.resolve(term):
            return term
        if (file, term) not in self._receivers:
            anchored = self._anchor(file, term)
            guess = (
                not self._world.resolve(anchored) and not terms.is_static(term) and self._guess(file, terms.leaf(term))
            )
            self._receivers[file, term] = guess or anchored
        return self._receivers[file, term]

    def _guess(self, file: str, name: str) -> Term:
        key = name.replace("_", "")
        if key not in self._classes:
            return terms.UNKNOWN
        if (file, name) not in self._guesses:
            read = self._attributes(file).get(name, set())
            fitting = [
                cls
                for term in self._classes[key]
                if len(read) >= _ENOUGH_ATTRIBUTES or terms.leaf(term).lower() == key
                if (cls := self._world.cls(term)) and read
                if sum(self._world.member(cls, attribute) is not None for attribute in read) >= 0.85 * len(read)
            ]
            best = self._likeliest(file, fitting)
            self._guesses[file, name] = step(best.term, terms.CALL) if best else terms.UNKNOWN
        return self._guesses[file, name]

    def _likeliest(self, file: str, fitting: list[Class]) -> Class | None:
        """The common base of those that the file imports, else of the plugin's own, else of all."""
        imported = {terms.leaf(use.term) for use, _ in self._catalogue.files[file].uses if isinstance(use, Reference)}
        own = [cls for cls in fitting if not cls.is_upstream]
        groups = [cls for cls in own if cls.name in imported], own, fitting
        return next(filter(None, map(self._common_base, groups)), None)

    def _attributes(self, file: str) -> dict[str, set[str]]:
        if file not in self._read:
            found = self._read[file] = {}
            for use, _ in self._catalogue.files[file].uses:
                if isinstance(use, Access) and not use.stored:
                    receiver, _, attribute = use.term.rpartition(".")
                    found.setdefault(terms.leaf(receiver), set()).add(attribute)
        return self._read[file]
