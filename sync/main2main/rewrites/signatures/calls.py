"""Spells a call's arguments for another signature, so that each still reaches the parameter that it was meant for."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field

from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.learning.arguments import bind, has_splat
from main2main.rewrites.learning.precedents import Precedents
from main2main.rewrites.signatures.meanings import contradicts
from main2main.rewrites.signatures.wording import described
from main2main.rewrites.text.listing import Item, Listing
from main2main.rewrites.text.names import last_name, names_in
from main2main.rewrites.text.source import Source, Splice, span_of
from main2main.rewrites.unsure import Unsure
from main2main.signature import Parameter, Passing, Signature

_TAKE_CALLEE_FIRST = ("partial", "partialmethod", "replace")
_MOST_NEW_ARGUMENTS = 3
_HARMLESS = ("len", "int", "float", "bool", "str", "min", "max", "sum", "list", "tuple", "getattr", "size", "device")


@dataclass(frozen=True, slots=True)
class Argument:
    parameter: str
    item: Item
    by_keyword: bool
    """Whether the item already says so."""


@dataclass(frozen=True, slots=True)
class Spelling:
    positional: list[Argument]
    keywords: list[Argument]


@dataclass
class Respelled:
    """One call, and the arguments that it needs for the new signature."""

    precedents: Precedents
    source: Source
    call: ast.Call
    old: Signature
    new: Signature
    forwarded: Mapping[str, str] = field(default_factory=dict)
    """Values for new parameters, which are passed even if they are optional."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The caller's variables that get another name in the same edit."""

    def __post_init__(self) -> None:
        call, name = self.call, last_name(self.call.func)
        self._skipped = int(name in _TAKE_CALLEE_FIRST and name != self.precedents.callee)
        self._listing = Listing(self.source, call)
        nodes = sorted([*call.args, *call.keywords], key=span_of)
        self._items = {node: self._renamed(node, item) for node, item in zip(nodes, self._listing.items, strict=True)}
        passed = bind(call.args[self._skipped :], call.keywords, self.old)
        if passed is None or (len(call.args) == 1 and isinstance(call.args[0], ast.GeneratorExp)):
            raise Unsure("the call does not fit upstream's old signature in a way that can be followed")
        for name, value in passed.items():
            # A call that fell behind earlier has its arguments in other places than it means.
            if isinstance(value, ast.Name) and value in call.args and value.id != name and self.old.get(value.id):
                raise Unsure(f"the call passes `{value.id}` as `{name}`, so it may have been out of step already")
            if value in call.args and (parameter := self.old.get(name)) and contradicts(value, parameter):
                raise Unsure(f"the call passes `{plain(value)}` as `{name}`, so it may have been out of step already")
        self._passed = passed
        self.dropped: dict[str, ast.expr] = {}
        self.added: list[str] = []
        self._arguments = self._kept() | self._new()

    def _renamed(self, node: ast.AST, item: Item) -> Item:
        source, mentions = self.source, (each for each in names_in(node) if each.id in self.variables)
        splices = [source.replacing(each, self.variables[each.id]) for each in mentions]
        return item.spelled(item.code.replace(source.code(node), source.code(node, splices)))

    def _kept(self) -> dict[str, Argument]:
        kept, renames = {}, self.precedents.renames
        keywords = {each.value: each for each in self.call.keywords}
        for name, value in self._passed.items():
            parameter, keyword = renames.get(name, name), keywords.get(value)
            item = self._items[keyword or value]
            handed_on = isinstance(value, ast.Name) and value.id in self.variables
            if parameter != name and not handed_on and self.precedents.is_retyped(name, parameter):
                raise Unsure(f"`{parameter}` has taken the place of `{name}`, but is of another type")
            if self.new.get(parameter) or (keyword and self.new.takes(Passing.DOUBLE_STAR)):
                item = item.spelled(parameter + item.code.removeprefix(name)) if keyword else item
                kept[parameter] = Argument(parameter, item, keyword is not None)
            else:
                self.require_droppable(name, value)
                self.dropped[name] = value
        return kept

    def require_droppable(self, name: str, value: ast.expr) -> None:
        if (heir := self.precedents.replaced(name)) and heir not in self.forwarded:
            raise Unsure(f"`{heir}` may have taken the place of `{name}`, with another meaning")
        if self.precedents.must_go_elsewhere(name, value):
            raise Unsure(f"what it passes as `{name}` had an effect, and may now have to be given in another way")
        for node in ast.walk(value):
            callee = (last_name(node.func) or "?") if isinstance(node, ast.Call) else "len"
            acts = callee not in _HARMLESS and not callee.lstrip("_").startswith(("get", "is_", "has_", "cdiv"))
            if (acts or isinstance(node, ast.NamedExpr | ast.Await | ast.Yield)) and not self.precedents.dropped(value):
                raise Unsure(f"the argument for `{name}` has to go, but evaluating it may have an effect")

    def _new(self) -> dict[str, Argument]:
        present = {self.precedents.renames.get(name, name) for name in self._passed}
        values = {}
        for parameter in self.new.parameters:
            if parameter.name in self.forwarded and parameter.name not in present:
                values[parameter.name] = self.forwarded[parameter.name]
            elif parameter.required and parameter.name not in present and self._is_newly_required(parameter):
                if self._skipped or has_splat(self.call):
                    raise Unsure(f"`{parameter.name}` may or may not be among the arguments that are passed elsewhere")
                values[parameter.name] = self.precedents.value(parameter, self.source, self.call, self._passed)
        self.added = list(values)
        if len(values.keys() - self.forwarded.keys()) > _MOST_NEW_ARGUMENTS:
            raise Unsure("it needs so many new arguments that the callee's job has probably changed")
        return {name: Argument(name, Item(code), by_keyword=False) for name, code in values.items()}

    def _is_newly_required(self, parameter: Parameter) -> bool:
        was = self.old.get(parameter.name)
        return parameter.name not in self.precedents.renames.values() and (was is None or not was.required)

    def spelling(self, *, cautious: bool) -> Spelling:
        """By position as far as the call was. If `cautious`, only as far as both signatures agree."""
        arguments, renames = self._arguments, self.precedents.renames
        were = [name for name, each in arguments.items() if not each.by_keyword and name not in self.added]
        before = [renames.get(each.name, each.name) for each in self.old.positional]
        positional: list[Argument] = []
        for index, parameter in enumerate(self.new.positional):
            argument, only = arguments.get(parameter.name), parameter.passing is Passing.POSITION
            later = any(each.name in were for each in self.new.positional[index:])
            natural = later or (parameter.required and not self.call.keywords)
            agreed = before[index : index + 1] == [parameter.name]
            if argument is None or argument.by_keyword or not (only or (natural and (agreed or not cautious))):
                break
            positional.append(argument)
        keywords = [each for name, each in arguments.items() if name not in self.added and each not in positional]
        for name in self.added:
            if arguments[name] not in positional:
                earlier = self.new.names[: self.new.names.index(name)]
                place = max((i + 1 for i, each in enumerate(keywords) if each.parameter in earlier), default=0)
                keywords.insert(place, arguments[name])
        return Spelling(positional, keywords)

    def suits(self, spelling: Spelling, signature: Signature) -> bool:
        """Whether the spelling means under that signature what the call meant."""
        renames = self.precedents.renames
        places = [renames.get(each.name, each.name) for each in signature.positional]
        passed = [each.parameter for each in (*spelling.positional, *spelling.keywords)]
        return (
            places[: len(spelling.positional)] == passed[: len(spelling.positional)]
            and all(signature.get(each.parameter) for each in spelling.keywords)
            and all(renames.get(each.name, each.name) in passed for each in signature.parameters if each.required)
            and not any(map(signature.get, self.dropped))
        )

    def best(self) -> Spelling:
        """A spelling that the old signature would take with another meaning looks, to the next check, unfixed."""
        natural = self.spelling(cautious=False)
        old = [each.name for each in self.old.positional]
        taken = [*old[: len(natural.positional)], *(each.parameter for each in natural.keywords)]
        fits = len(natural.positional) <= len(old) and len(set(taken)) == len(taken) and all(map(self.old.get, taken))
        complete = all(each.name in taken for each in self.old.parameters if each.required)
        places = zip((each.parameter for each in natural.positional), old, strict=False)
        moved = any(name not in (was, self.precedents.renames.get(was), *self.forwarded) for name, was in places)
        return self.spelling(cautious=True) if fits and complete and moved else natural

    def splice(self, spelling: Spelling) -> Splice:
        args = self.call.args
        extra = [self._items[each] for each in args[self._skipped :] if each not in self._passed.values()]
        if extra and [each.name for each in self.old.positional] != [each.name for each in self.new.positional]:
            raise Unsure("the positions have changed, and it cannot be seen which arguments `*` passes")
        items = [*self._listing.items[: self._skipped], *(each.item for each in spelling.positional), *extra]
        keywords = [
            each.item if each.by_keyword else each.item.spelled(f"{each.parameter}={each.item.code}")
            for each in spelling.keywords
        ]
        # Each `**` stays behind the keywords that it stood behind.
        for index, keyword in enumerate(self.call.keywords):
            if not keyword.arg:
                behind = sum(bool(each.arg) and each.arg not in self.dropped for each in self.call.keywords[index:])
                keywords.insert(len(keywords) - behind, self._items[keyword])
        return self._listing.holding([*items, *keywords], self.precedents.fix.job.width)

    def changes_nothing(self, spelling: Spelling) -> bool:
        as_was = all(each.by_keyword for each in spelling.keywords) and not (self.added or self.dropped)
        same_items = all(each.item in self._listing.items for each in spelling.keywords)
        return (
            as_was
            and same_items
            and [each.item for each in spelling.positional]
            == self._listing.items[self._skipped :][: len(spelling.positional)]
        )

    def __str__(self) -> str:
        return described({"passes": self.added, "no longer passes": self.dropped})
