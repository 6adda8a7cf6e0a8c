"""How upstream changed its own calls of a function whose parameters changed."""

import ast
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from main2main.changes import SignatureChanged
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.alignment import align, likeness, plain
from main2main.rewrites.learning.annotations import holds_alike
from main2main.rewrites.learning.arguments import accepts
from main2main.rewrites.learning.borrowing import Borrower
from main2main.rewrites.learning.rebinding import rebound
from main2main.rewrites.learning.state import require_state
from main2main.rewrites.text.names import bindings, dotted, has_value, is_super, last_name, names_in
from main2main.rewrites.text.source import Function, Source
from main2main.rewrites.unsure import Unsure
from main2main.signature import Parameter, Signature

type Arguments = Mapping[str, ast.expr]
type Calls = dict[ast.Call, Arguments]


@dataclass(frozen=True, slots=True)
class Precedent:
    before: Source
    after: Source
    function: Function
    call: ast.Call
    """As it was."""
    old: Arguments
    new: Arguments
    new_call: ast.Call

    def rebinds(self, value: ast.expr) -> str | None:
        """A variable that the caller had before, and that now comes to hold something else."""
        was = self.before.function(self.call)
        statements = self.before.statement(self.call), self.after.statement(self.new_call)
        known = [each for each in names_in(value) if was and each.id in bindings(was)]
        return next(filter(None, (rebound(was, self.function, each, statements) for each in known if was)), None)


@dataclass(frozen=True)
class Precedents:
    fix: Fix
    change: SignatureChanged

    @cached_property
    def signatures(self) -> tuple[Signature, Signature]:
        """As a caller sees them."""
        old, new = self.change.old, self.change.new
        return (old.bound(), new.bound()) if {"self", "cls"} & set(old.names[:1]) else (old, new)

    @cached_property
    def callee(self) -> str:
        return str(self.change.place).removesuffix(".__init__").rpartition(".")[2]

    def calls(self, function: Function, signature: Signature) -> Calls:
        def is_meant(callee: ast.expr) -> bool:
            if isinstance(callee, ast.Attribute) and is_super(callee.value) and callee.attr == "__init__":
                return self.change.place.leaf == "__init__"
            return last_name(callee) == self.callee

        found = (each for each in ast.walk(function) if isinstance(each, ast.Call) and is_meant(each.func))
        ordered = sorted(found, key=lambda each: each.lineno)
        return {call: bound for call in ordered if (bound := accepts(signature, call)) is not None}

    @cached_property
    def all(self) -> list[Precedent]:
        known, key = self.fix.job.precedents, (self.fix.commit, self.change)
        if key not in known:
            known[key] = self._search()
        return known[key]

    def _callers(self) -> Iterator[tuple[Source, Source, Function, Calls, Calls]]:
        """Upstream's changed functions that called it, with their calls before and after."""
        for before, after in self.fix.commit.changed(rf"{self.callee}[()\[]"):
            for name in (name for name in before.functions if name in after.functions):
                if re.search(rf"\b({self.callee}|__init__)\(", before.code(before.functions[name])):
                    olds, function = self.calls(before.functions[name], self.signatures[0]), after.functions[name]
                    yield before, after, function, olds, self.calls(function, self.signatures[1])

    def _search(self) -> list[Precedent]:
        found = []
        for before, after, function, olds, news in self._callers():
            pairs = zip(olds, news, strict=True) if len(olds) == len(news) else align([*olds], [*news]).items()
            for old, new in pairs:
                found.append(Precedent(before, after, function, old, olds[old], news[new], new))
        return found

    @cached_property
    def renames(self) -> dict[str, str]:
        """Parameters that kept their place and their meaning under a new name, or only became private or public."""
        old, new = self.signatures
        gone, come = [name for name in old.names if not new.get(name)], [n for n in new.names if not old.get(n)]
        return {
            one: other
            for one, other in itertools.product(gone, come)
            if (_slot(old, new, one) == _slot(new, old, other) and self._means_the_same(one, other))
            or (one.lstrip("_") == other.lstrip("_") and not self.is_retyped(one, other))
        }

    def is_retyped(self, one: str, other: str) -> bool:
        """Whether what was passed for an old parameter may not do for a new one."""
        before, after = self.signatures[0].get(one), self.signatures[1].get(other)
        return bool(before and after) and not holds_alike(
            self.fix.commit, *(each.annotation for each in (before, after) if each)
        )

    def _means_the_same(self, one: str, other: str) -> bool:
        before, after = self.signatures[0].get(one), self.signatures[1].get(other)
        assert before and after
        # `keep=True` that became `drop=False` is passed along just as it was, and means the opposite.
        if not (before.required or after.required) and before.default != after.default:
            return False
        same_type = before.annotation == after.annotation is not None

        def is_same(precedent: Precedent) -> bool:
            was, now = precedent.old.get(one), precedent.new.get(other)
            if was and now and plain(now) == plain(was):
                return not precedent.rebinds(now)
            return bool(was and now and same_type and plain(now) == _renamed(was, one, other))

        same = [is_same(each) for each in self.all if {one, other} & {*each.old, *each.new}]
        if same and all(same):
            return True
        commit, place = self.fix.commit, self.change.place
        with self.fix.attempt():
            old, new = commit.old_function(place)[1], commit.new_function(place)[1]
            handed_on = {each.value for each in ast.walk(old) if isinstance(each, ast.keyword) and each.arg == one}
            used = any(each.id == one and each not in handed_on for each in names_in(old))
            if used and [_renamed(each, one, other) for each in old.body] == [plain(each) for each in new.body]:
                return True
        # Had a required argument changed its meaning, upstream would have had to change its calls.
        return not same and before.required and after.required and same_type

    def replaced(self, name: str) -> str | None:
        """The optional parameter that may have taken over from a removed one."""
        old, new = self.signatures
        added = [each.name for each in new.parameters if not old.get(each.name) and each.default is not None]
        added = [each for each in added if each not in self.renames.values()]
        passing = [each for each in self.all if name in each.old]
        return next((other for other in added if not passing or any(other in each.new for each in passing)), None)

    def dropped(self, value: ast.expr) -> bool:
        return any(plain(value) == plain(old) for each in self.all for old in each.old.values())

    def must_go_elsewhere(self, name: str, value: ast.expr) -> bool:
        """Whether the argument for a removed parameter is data, such as a list of names, that must not be lost."""
        parameter, commit = self.signatures[0].get(name), self.fix.commit
        if parameter and parameter.default == plain(value):
            return False
        theirs = [text for each in self.all if name in each.old for text in _strings(each.old[name])]
        if 2 * sum(text in commit.added_strings for text in theirs) > len(theirs):
            return True
        with self.fix.attempt():
            read = any(each.id == name for each in names_in(commit.old_function(self.change.place)[1]))
            is_data = bool(_strings(value)) or isinstance(value, ast.List | ast.Set | ast.Dict)
            return read and ((is_data and not self.dropped(value)) or self._went_with_its_callers(name))
        return False

    def _went_with_its_callers(self, name: str) -> bool:
        """Upstream deleted every call that passed it, so the callee no longer does what they asked for."""
        passed = any(name in each for *_, olds, _ in self._callers() for each in olds.values())
        return passed and not any(name in each.old for each in self.all)

    def value(self, parameter: Parameter, source: Source, call: ast.Call, passed: Arguments) -> str:
        """For a new parameter: what the call's twin passes, a variable of its name, or what all of upstream passes."""
        name, function = parameter.name, source.function(call)
        giving = [each for each in self.all if name in each.new]
        twins = [each for each in giving if _is_twin(each, function, call, passed)]
        for precedent in self._if_agreed(twins, name, call):
            with self.fix.attempt():
                return self._borrow(precedent, name, source, call, passed)
        if has_value(source, name, call):
            return name
        for precedent in self._if_agreed(giving, name, call):
            return self._borrow(precedent, name, source, call, passed)
        raise Unsure(f"upstream's own calls show no one value for the new `{name}`")

    def _if_agreed(self, precedents: list[Precedent], name: str, call: ast.Call) -> Iterator[Precedent]:
        if len({plain(each.new[name]) for each in precedents}) == 1:
            yield max(precedents, key=lambda each: likeness(each.call, call))

    def _borrow(self, precedent: Precedent, name: str, source: Source, call: ast.Call, passed: Arguments) -> str:
        if variable := precedent.rebinds(precedent.new[name]):
            raise Unsure(f"upstream's value for the new `{name}` reads `{variable}`, which it now sets in another way")
        both = [(theirs, passed[key]) for key, theirs in precedent.old.items() if key in passed]
        if isinstance(precedent.call.func, ast.Attribute) and isinstance(call.func, ast.Attribute):
            both.append((precedent.call.func.value, call.func.value))
        given = {plain(theirs): source.code(ours) for theirs, ours in both if dotted(theirs) and dotted(ours)}
        common = {each.id for theirs, ours in both if plain(theirs) == plain(ours) for each in names_in(ours)}
        function = source.function(call)
        same_function = function is not None and function.name == precedent.function.name != "__init__"

        def shares(variable: str) -> bool:
            same_object = "super" in common and variable == "self"
            return (same_function or same_object or variable in common) and has_value(source, variable, call)

        code = Borrower(self.fix, precedent.after, source, call, given, shares).code(precedent.new[name])
        read = re.findall(r"\bself\.(\w+)", code)
        require_state(source, call, read, before=precedent.before, after=precedent.after, theirs=precedent.function)
        return code


def _is_twin(precedent: Precedent, function: Function | None, call: ast.Call, passed: Arguments) -> bool:
    """Whether the plugin's call reads like a copy of upstream's."""
    same = sum(plain(value) == plain(passed[key]) for key, value in precedent.old.items() if key in passed)
    if function and function.name == precedent.function.name != "__init__":
        return 2 * same >= len(passed)
    return same >= 2 and 4 * same >= 3 * max(len(passed), len(precedent.old))


def _strings(value: ast.expr) -> list[str]:
    """Those that it is made of. A string that only looks something up does not count."""
    if isinstance(value, ast.Call | ast.Subscript | ast.Compare):
        return []
    if isinstance(value, ast.Constant):
        return [value.value] if isinstance(value.value, str) and value.value else []
    return [text for each in ast.iter_child_nodes(value) if isinstance(each, ast.expr) for text in _strings(each)]


def _slot(signature: Signature, other: Signature, name: str) -> tuple[str, int]:
    """The last parameter before this one that both signatures have, and how far back it is."""
    earlier = signature.names[: signature.names.index(name)][::-1]
    return next(((each, count) for count, each in enumerate(earlier) if other.get(each)), ("", len(earlier)))


def _renamed(node: ast.AST, old: str, new: str) -> str:
    return re.sub(rf"(?<![\w.]){old}\b", new, plain(node))
