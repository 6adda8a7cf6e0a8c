"""An attribute that holds another kind of value than before."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from main2main.changes import TypeChanged
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role, Severity
from main2main.index import terms
from main2main.index.terms import Term
from main2main.index.values import Container, Foreign, Instance, Value
from main2main.uses.records import Access, Indexing

_FAMILIES = {
    r"builtins\.(int|float|bool)\.\(\)": "a number",
    r"builtins\.str\.\(\)": "a string",
    r"builtins\.(list|tuple|sorted)\.\(\)": "a sequence",
    r"builtins\.dict\.\(\)": "a mapping",
    r"torch\.(Tensor|tensor|zeros|ones|empty|full|arange|from_numpy)(_like)?\.\(\)": "a tensor",
    r"numpy\.(ndarray|array|zeros|ones|empty|full|arange)\.\(\)": "an array",
}
_ENUM = "a member of an enum"
_OF_ENUMS = ("name", "value")
_CONTAINERS = {terms.LIST: "a sequence", terms.TUPLE: "a sequence", terms.DICT: "a mapping"}


def check_attribute(use: Access, case: Case) -> Iterator[Problem]:
    receiver, _, name = use.term.rpartition(".")
    if case.old is case.new or name not in case.history.diff.redefined:
        return
    was, now = case.old.owner(receiver), case.new.owner(receiver)
    if was is None or now is None or not (member := case.old.inherited(case.old.upstream_classes(was), name)):
        return
    before = _families(case.old.attribute(case.old.upstream_classes(was), name))
    after = _families(case.new.attribute(case.new.upstream_classes(now), name))
    # From one class to another, the attributes that are then read show whether it matters.
    if not before or not after or before.keys() & after.keys():
        return
    own = [cls for cls in case.new.classes(now) if not cls.is_upstream]
    if use.stored:
        # Upstream's methods will take what the plugin puts there for the new kind.
        affected = bool(before.keys() & _families(case.new.attribute(own, name)).keys()) and not case.on_release
    else:
        affected = not any(case.new.always_sets(cls, name) for cls in own) and _is_read_as_before(
            use, before, after, case
        )
    if affected:
        problem = _retyped(member.term, " or ".join(before.values()), " or ".join(after.values()))
        yield replace(problem, severity=Severity.DRIFT) if use.stored else problem


def _is_read_as_before(use: Access, before: dict[str, str], after: dict[str, str], case: Case) -> bool:
    """Code that was already adapted must not be reported."""
    if "object" in before:
        was = case.old.owner(use.term)
        return was is None or (bool(use.then) and case.old.member(was, use.then) is not None)
    if _ENUM in before or (_ENUM in after and use.then in _OF_ENUMS):
        return _ENUM in before and use.then in _OF_ENUMS
    if not use.then and not case.old.runs(use.guard):
        return False
    if ("object" in after or _ENUM in after) and use.then:
        return not case.new.exists(terms.step(use.term, use.then))
    return not (use.then == terms.ITEM and before.keys() <= {"a number", "a string"})


def check_indexing(use: Indexing, case: Case) -> Iterator[Problem]:
    """Upstream hands other objects an attribute from outside, and has stopped wrapping it in a list."""
    name = terms.leaf(use.term)
    for path, value in case.history.diff.unwrapped.get(name, ()) if case.old is not case.new else ():
        before, after = case.old.upstream.file(path), case.new.upstream.file(path)
        wrapped, member = f".{name} = [{value}]", case.old.find(use.term)
        is_upstreams = member is None or member.owner.is_upstream
        if is_upstreams and before and after and wrapped in before.text and f".{name} = {value}\n" in after.text:
            setter = next((each for each in before.functions() if wrapped in each.text), before)
            yield _retyped(setter.term, "a list of one value", "that value", attribute=name)
            return


def _retyped(term: Term, old: str, new: str, attribute: str = "") -> Problem:
    subject = f"`{attribute}`, which `{short(term)}` sets," if attribute else f"`{short(term)}`"
    return Problem(
        Kind.ATTRIBUTE_TYPE,
        term,
        Role.ATTRIBUTE,
        f"{subject} was {old} and is now {new}.",
        "Read it the way that upstream's own code now does.",
        old,
        new,
        TypeChanged(terms.place(term), old, new),
    )


def _families(values: Iterable[Value]) -> dict[str, str]:
    """Each kind of value, with the words for it. Nothing, if one of them is of no known kind."""
    found: dict[str, str] = {}
    for value in values:
        match value:
            case Instance(cls) if not any(re.search("Enum|NamedTuple|TypedDict|^builtins", base) for base in cls.bases):
                found["object"] = f"a `{cls.name}`"
            case Instance(cls) if list(map(terms.leaf, cls.bases)) == ["Enum"]:
                found[_ENUM] = f"a member of `{cls.name}`"
            case Container(kind) if kind in _CONTAINERS:
                found[_CONTAINERS[kind]] = _CONTAINERS[kind]
            case Foreign(term) if names := [name for pattern, name in _FAMILIES.items() if re.fullmatch(pattern, term)]:
                found[names[0]] = names[0]
            case _:
                return {}
    return found
