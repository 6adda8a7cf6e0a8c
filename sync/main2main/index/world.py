"""The plugin and one revision of upstream, as one program in which terms can be resolved."""

import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from main2main.errors import BadInput
from main2main.index import elements, limits, terms
from main2main.index.conditions import Guard
from main2main.index.definitions import Class, Entry, Function, Module
from main2main.index.reader import Binding
from main2main.index.snapshot import Snapshot
from main2main.index.terms import Term, step
from main2main.index.truth import Truth
from main2main.index.values import Bound, Container, Foreign, Instance, Locals, Member, Super, Value
from main2main.upstream import PACKAGE, Revision

_CONTAINERS = (terms.LIST, terms.TUPLE, terms.DICT, terms.MANAGER)


@dataclass(eq=False)
class World:
    revision: Revision
    version: Callable[[Revision], str]
    upstream: Snapshot
    plugin: Snapshot
    hosts: Mapping[Term, list[Term]] = field(default_factory=dict)
    """For a function or class of the plugin, the classes that it is patched into."""
    moves: Mapping[Term, Term] = field(default_factory=dict)
    """Where to look for what is gone, so that one move does not hide the other changes behind it."""

    def __post_init__(self) -> None:
        self.truth = Truth(weakref.proxy(self))  # Without a cycle, a world is freed as soon as it is dropped.
        self._values: dict[Term, tuple[Value, ...]] = {}
        self._members: dict[tuple[Value, str], Member | None] = {}
        self._ancestry: dict[Class, list[Class | Foreign]] = {}
        self._classes: dict[Class, list[Class]] = {}

    def runs(self, guard: Guard) -> bool:
        return not guard or self.truth.allows(guard)

    def module(self, term: Term) -> Module | None:
        return (self.upstream if terms.is_upstream(term) else self.plugin).module(term)

    def resolve(self, term: Term) -> tuple[Value, ...]:
        """What the term may be. Nothing, if it is missing or cannot be told."""
        found = self._values.get(term)
        if found is None:
            self._values[term] = ()  # A term that is defined by itself is unknown.
            found = self._resolve(term)
            if not found and term in self.moves:
                found = self.resolve(self.moves[term])
            self._values[term] = found
        return found

    def _resolve(self, term: Term) -> tuple[Value, ...]:
        parent, dot, name = term.rpartition(".")
        if not dot:
            if module := self.module(term):
                return (module,)
            return () if term[:1] in "?" or terms.package(term) == PACKAGE else (Foreign(term),)
        if name in _CONTAINERS:
            return (Container(name, self.resolve(parent), terms.packed_in(parent)),)
        if name == terms.HOST:
            return self.all(self.hosts.get(parent, ()))
        owners = self.resolve(parent)
        if len(owners) == 1:
            return tuple(self._step(owners[0], name))
        return tuple(dict.fromkeys(value for owner in owners for value in self._step(owner, name)))

    def all(self, candidates: Iterable[Term]) -> tuple[Value, ...]:
        return tuple(dict.fromkeys(value for term in candidates if term != terms.NONE for value in self.resolve(term)))

    def _step(self, owner: Value, name: str) -> Iterable[Value]:
        if name[0] in "?[<" and (taken := self._taken_out(owner, name)) is not None:
            return taken
        if isinstance(owner, Foreign):
            return (Foreign(step(owner.term, name)),)
        if isinstance(owner, Container):
            return _from_container(owner, name)
        if name[0] not in "([<":
            member = self.member(owner, name)
            return self._read(owner, member) if member else ()
        match owner, name:
            case Class(), terms.CALL:
                return (Instance(owner),)
            case Class(), terms.SUPER:
                return (Super(owner),)
            case (Function() as function) | Bound(function), terms.CALL:
                return self.all(function.results)
            case Function(), terms.LOCALS:
                return (Locals(owner),)
            case Function() | Class(), terms.ITEM:  # A Triton kernel with its grid, or a generic with its arguments.
                return (owner,)
        return ()

    def _taken_out(self, owner: Value, name: str) -> Iterable[Value] | None:
        """None for a step of another kind."""
        if name[0] == "?":
            return (owner,)
        if name == terms.ENTERED:
            return elements.entered(self, owner)
        if name == terms.SLICE:
            return (Container(terms.TUPLE, ()) if elements.positions(self, owner) else owner,)
        if not (position := terms.POSITION.fullmatch(name)):
            return None
        if parts := elements.positions(self, owner):
            return elements.element(self, parts, int(position[1]), int(position[2]) if position[2] else None)
        if name[0] == "[":
            return self._step(owner, terms.ITEM)
        return _from_container(owner, terms.EACH) if isinstance(owner, Container) else ()

    def _read(self, owner: Value, member: Member) -> Iterable[Value]:
        definitions = [each for each, guard in member.entry.definitions if self.runs(guard)]
        if definitions:
            return [value for each in definitions for value in self._through(owner, each)]
        if isinstance(owner, Class | Instance | Super):
            values = self.attribute(self._searched(owner), terms.leaf(member.term))
            return [Bound(each) if isinstance(each, Function) and member.entry.bindings else each for each in values]
        values = self.all(term for binding in self._best(member.entry.bindings) for term in binding.values)
        if not values and isinstance(member.owner, Module):
            submodule = self.module(member.term.replace(".", "/"))
            return (submodule,) if submodule else ()
        return values

    def _through(self, owner: Value, definition: Class | Function) -> Iterable[Value]:
        if isinstance(definition, Class) or not isinstance(owner, Class | Instance | Super):
            return (definition,)
        if definition.is_property:
            return self.all(definition.results)
        unbound = isinstance(owner, Class) and "classmethod" not in definition.decorators
        return (definition if unbound or "staticmethod" in definition.decorators else Bound(definition),)

    def attribute(self, classes: Iterable[Class], name: str) -> tuple[Value, ...]:
        """What the nearest class that says anything telling assigns to it."""
        vague: tuple[Value, ...] = ()
        for cls in classes:
            if not cls.mentions(name):
                continue
            entry = cls.get(name)
            if entry and entry.definitions and (getter := self.method([cls], name)):
                return self.all(getter.results) if getter.is_property else ()
            sources = [entry.bindings] if entry else []
            for bindings in (*sources, *(method.stores.get(name, ()) for method in cls.storers.get(name, ()))):
                best = self._best(bindings)
                values = self.all(term for binding in best for term in binding.values)
                # An empty display says less than a base may, unless an annotation stands behind it.
                if any(not isinstance(value, Container) or value.elements or best[0].declared for value in values):
                    return values
                vague = vague or values
        return vague

    def _best(self, bindings: Iterable[Binding]) -> list[Binding]:
        live = [binding for binding in bindings if self.runs(binding.guard)]
        return [binding for binding in live if binding.declared] or live

    def find(self, term: Term) -> Member | None:
        """Where the last name of a term is defined."""
        parent, _, name = term.rpartition(".")
        return next(filter(None, (self.member(owner, name) for owner in self.resolve(parent))), None)

    def exists(self, term: Term) -> bool:
        return (self.find(term) if "." in term else self.module(term)) is not None

    def member(self, owner: Value, name: str) -> Member | None:
        key = owner, name
        if key not in self._members:
            self._members[key] = None
            self._members[key] = self._member(owner, name)
        return self._members[key]

    def _member(self, owner: Value, name: str) -> Member | None:
        if isinstance(owner, Module):
            return self._in_module(owner, name)
        if isinstance(owner, Locals):
            entry = owner.of.locals.get(name)
            return entry and Member(f"{owner.of.term}.{terms.LOCALS}.{name}", owner.of, entry)
        if isinstance(owner, Class | Instance | Super):
            return self.inherited(self._searched(owner), name)
        return None

    def inherited(self, classes: Iterable[Class], name: str) -> Member | None:
        for cls in classes:
            if cls.mentions(name):
                entry = cls.get(name)
                if entry and self._is_live(entry):
                    return Member(step(cls.term, name), cls, entry)
                for method in cls.storers.get(name, ()):
                    if any(self.runs(binding.guard) for binding in method.stores.get(name, ())):
                        return Member(step(cls.term, name), cls, Entry())
        return None

    def _in_module(self, module: Module, name: str) -> Member | None:
        entry = module.get(name)
        if (entry and self._is_live(entry)) or self.module(f"{module.term}/{name}") or is_served(module, name):
            return Member(step(module.term, name), module, entry or Entry())
        return next(filter(None, (self.find(step(source, name)) for source in module.star_imports)), None)

    def _is_live(self, entry: Entry) -> bool:
        guards = [guard for _, guard in entry.definitions] + [binding.guard for binding in entry.bindings]
        return any(map(self.runs, guards))

    def _searched(self, owner: Class | Instance | Super) -> list[Class]:
        classes = self.classes(owner if isinstance(owner, Class) else owner.of)
        return classes[1:] if isinstance(owner, Super) else classes

    def classes(self, cls: Class) -> list[Class]:
        if cls not in self._classes:
            ancestry = self.ancestry(cls)
            # A base from another plugin for vLLM may override anything, so nothing of upstream's is sure to be reached.
            is_veiled = any(isinstance(each, Foreign) and each.term.startswith(f"{PACKAGE}_") for each in ancestry)
            self._classes[cls] = [
                each for each in ancestry if isinstance(each, Class) and not (is_veiled and each.is_upstream)
            ]
        return self._classes[cls]

    def upstream_classes(self, cls: Class) -> list[Class]:
        return [each for each in self.classes(cls) if each.is_upstream]

    def ancestry(self, cls: Class) -> list[Class | Foreign]:
        """The order in which attributes are looked up. A base that cannot be resolved is there as `Foreign("?")`."""
        if cls not in self._ancestry:
            self._ancestry[cls] = [cls]
            chains = [*map(self._chain, cls.bases), *map(self._chain, self.hosts.get(cls.term, ()))]
            # Keeping the last of equal bases gives Python's order for every hierarchy that is not contrived.
            merged = [each for chain in chains for each in chain if each is not cls]
            self._ancestry[cls] = [cls, *reversed(dict.fromkeys(reversed(merged)))]
            self._classes.pop(cls, None)
            if len(self._ancestry[cls]) - 1 > limits.ANCESTORS:
                raise BadInput(f"the class {terms.place(cls.term)} has more than {limits.ANCESTORS} ancestors")
        return self._ancestry[cls]

    def _chain(self, base: Term) -> Iterator[Class | Foreign]:
        match self.resolve(base):
            case [Class() as cls, *_]:
                yield from self.ancestry(cls)
            case [Foreign() as foreign]:
                yield foreign
            case _:
                yield Foreign("?")

    def is_traceable(self, cls: Class) -> bool:
        """No base is lost, so what the class lacks here it really lacks, unless a library gives it."""
        return Foreign("?") not in self.ancestry(cls)

    def function(self, term: Term) -> Function | None:
        match self.resolve(term):
            case [Function() as function] | [Bound(function)]:
                return function
        return None

    def cls(self, term: Term) -> Class | None:
        match self.resolve(term):
            case [Class() as cls, *_]:
                return cls
        return None

    def providers(self, paths: Iterable[str], name: str) -> list[Class]:
        """The classes in these files of upstream that themselves have a member of this name."""
        modules = (module for module in map(self.upstream.file, paths) if module and name in module.text)
        classes = (each for module in modules for each in module.definitions.values() if isinstance(each, Class))
        return [cls for cls in classes if self.inherited([cls], name)]

    def owner(self, term: Term) -> Class | None:
        """The class of an instance."""
        return next((value.of for value in self.resolve(term) if isinstance(value, Instance)), None)

    def always_sets(self, cls: Class, name: str) -> bool:
        constructor = self.method([cls], "__init__")
        stores = constructor.stores.get(name, ()) if constructor and name in constructor.may_store else ()
        return cls.get(name) is not None or any(binding.certain for binding in stores)

    def method(self, classes: Iterable[Class], name: str) -> Function | None:
        for cls in classes:
            if entry := cls.get(name):
                live = (each for each, guard in entry.definitions if self.runs(guard))
                return next((each for each in live if isinstance(each, Function)), None)
        return None


def is_served(module: Module, name: str) -> bool:
    """A module's `__getattr__` serves the names that the module spells out, in a table or in comparisons."""
    return "def __getattr__" in module.text and (f'"{name}"' in module.text or f"'{name}'" in module.text)


def _from_container(container: Container, name: str) -> tuple[Value, ...]:
    if name == terms.ITEM or (name == terms.EACH and container.kind != terms.DICT):
        return container.elements
    if name in ("get", "pop", "popleft"):
        return (Container(terms.CALL, container.elements),)
    if name == "values":
        return (Container(terms.CALL, (Container(terms.LIST, container.elements),)),)
    return container.elements if name == container.kind == terms.CALL else ()
