"""A call whose arguments no longer fit the function, or the fields of the class."""

from collections.abc import Iterator

from main2main.changes import SignatureChanged
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role
from main2main.index import terms
from main2main.index.constructors import Callee, callable_of
from main2main.signature import Passing, Signature
from main2main.uses.records import Call

_KINDS = {
    (False, True): Kind.CALL_PARAM_ADDED,
    (False, False): Kind.CALL_PARAM_REMOVED,
    (True, True): Kind.FIELD_ADDED,
    (True, False): Kind.FIELD_REMOVED,
}


def check(use: Call, case: Case) -> Iterator[Problem]:
    after = callable_of(case.new, use.term)
    if after and after.is_upstream:
        yield from compare(use, callable_of(case.old, use.term), after, case)


def compare(use: Call, before: Callee | None, after: Callee, case: Case) -> Iterator[Problem]:
    changed = before is not None and before != after
    if not changed and not (after.is_plain and (case.is_audit or before is None or use.guard or case.old is case.new)):
        return
    new = after.signature
    old = before.signature if before else new
    faults = dict(_misfits(use, new))
    if changed and not dict(_misfits(use, old)):
        faults = dict(_shifts(use, old, new)) | faults
    term = (before or after).term
    for name, fault in faults.items():
        added = new.get(name) is not None and name not in use.keywords and (old == new or old.get(name) is None)
        yield Problem(
            _KINDS[after.is_record, added],
            terms.step(term, name) if after.is_record and name.isidentifier() else term,
            Role.CALL,
            f"`{short(term)}` {fault}.",
            f"Pass `{name}`." if added else "Pass the arguments that it takes now.",
            f"{terms.leaf(term)}{old}" if old != new else "",
            f"{terms.leaf(after.term)}{new}",
            SignatureChanged(terms.place(after.term), old, new),
            detail=name,
        )


def _misfits(call: Call, signature: Signature) -> Iterator[tuple[str, str]]:
    """Each reason for a `TypeError`, with the parameter that it is about."""
    slots = [each.name for each in signature.positional]
    filled = slots[: len(call.positional)]
    if len(call.positional) > len(slots) and not signature.takes(Passing.STAR):
        yield "*", f"takes {len(slots)} positional arguments, and is given {len(call.positional)}"
    for keyword in call.keywords:
        parameter = signature.get(keyword)
        if parameter is None or parameter.passing is Passing.POSITION:
            if not signature.takes(Passing.DOUBLE_STAR):
                yield keyword, f"does not take `{keyword}`"
        elif keyword in filled:
            yield keyword, f"is given `{keyword}` both by position and by name"
    if call.complete:
        for each in signature.parameters:
            if each.required and each.name not in filled and each.name not in call.keywords:
                yield each.name, f"needs `{each.name}`"


def _shifts(call: Call, old: Signature, new: Signature) -> Iterator[tuple[str, str]]:
    """The first argument that still binds, but to another parameter."""

    def namesakes(signature: Signature) -> int:
        return sum(given == each.name for given, each in zip(call.positional, signature.positional, strict=False))

    if namesakes(new) > namesakes(old):
        return
    for _, was, now in zip(call.positional, old.positional, new.positional, strict=False):
        if was.name != now.name and not is_renamed(old, new, was.name, now.name):
            yield now.name if old.get(now.name) is None else was.name, f"takes `{now.name}` where `{was.name}` was"
            return


def is_renamed(old: Signature, new: Signature, was: str, now: str) -> bool:
    """Of two parameters at one position: the same thing under another name."""
    before, after = old.get(was), new.get(now)
    if before is None or after is None or new.get(was) or old.get(now):
        return False
    return before.annotation is None or after.annotation is None or before.annotation == after.annotation
