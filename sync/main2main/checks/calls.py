"""A call whose arguments no longer fit the function, or the fields of the class."""

from collections.abc import Iterator

from main2main.changes import SignatureChanged
from main2main.checks.faults import Fault, listed, sentence
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role
from main2main.index import terms
from main2main.index.conditions import Tried
from main2main.index.constructors import Callee, callable_of
from main2main.index.values import Instance
from main2main.index.world import World
from main2main.signature import Passing, Signature
from main2main.uses.records import Call, Subclass

_NEEDS = "needs {}"
_PARAMETERS = Kind.CALL_PARAM_ADDED, Kind.CALL_PARAM_REMOVED
_FIELDS = Kind.FIELD_ADDED, Kind.FIELD_REMOVED


def check(use: Call, case: Case) -> Iterator[Problem]:
    use = _narrowed(use, case.old)
    after = callable_of(case.new, use.term)
    if after and after.is_upstream and Tried("TypeError") not in use.guard:
        for problem in compare(use, callable_of(case.old, use.term), after, case):
            if not _suits_replacement(use, case):
                yield problem


def _narrowed(use: Call, world: World) -> Call:
    """Where the receiver may be of several classes, the call means the only one whose method it suits."""
    if len(world.resolve(use.term)) < 2:
        return use
    receiver, _, name = use.term.rpartition(".")
    methods = (f"{each.of.term}.{terms.CALL}.{name}" for each in world.resolve(receiver) if isinstance(each, Instance))
    callees = {callable_of(world, term): term for term in methods}
    suited = [term for callee, term in callees.items() if callee and not any(_misfits(use, callee.signature))]
    return use._replace(term=suited[0]) if len(suited) == 1 else use


def _suits_replacement(use: Call, case: Case) -> bool:
    """The call is written for something of the plugin's that takes the callee's place."""
    patches = case.catalogue.patches.get(terms.leaf(use.term), ())
    candidates = [
        patch.replacement
        for world in (case.new, case.old)  # Both may still name the place that it moved from.
        for patch in patches
        if patch.replacement and world.exists(use.term) and world.find(patch.term) == world.find(use.term)
    ]
    cls = case.new.cls(use.term)
    constructors = case.catalogue.patches.get("__init__", ()) if cls else ()
    if own := [patch.replacement for patch in constructors if case.new.cls(patch.term.rpartition(".")[0]) is cls]:
        if case.is_audit:
            return True
        candidates += own
    if case.is_audit:
        # The object may be of a subclass of its declared type, and vLLM builds a registered subclass for its base.
        subclasses = (each.term for _, each, _ in case.catalogue.all(Subclass) if cls)
        candidates += [term for term in subclasses if (sub := case.new.cls(term)) and cls in case.new.ancestry(sub)]
        if not terms.is_static(use.term) and terms.SUPER not in use.term:
            name = terms.leaf(use.term)
            candidates += [method.term for method in case.catalogue.methods.get(name, ())]
            declared = case.new.owner(use.term.rpartition(".")[0])
            others = case.new.providers(case.history.touching(name), name) if declared and declared.is_upstream else []
            candidates += [terms.step(each.term, name) for each in others if declared in case.new.ancestry(each)[1:]]
    replacements = filter(None, (callable_of(case.new, term) for term in candidates))
    return any(not any(_misfits(use, each.signature.without_self())) for each in replacements)


def compare(use: Call, before: Callee | None, after: Callee, case: Case) -> Iterator[Problem]:
    changed = before is not None and before != after
    # A call of an unchanged function can only be new trouble if it did not run before.
    if not changed and not (after.is_plain and (before is None or use.guard or case.old is case.new)):
        return
    new = after.signature
    old = before.signature if before else new
    faults = list(_misfits(use, new))
    if changed and not any(_misfits(use, old)):
        faults += [shift for shift in _shifts(use, old, new) if shift.parameter not in dict(faults)]
    lacking = [name for name, phrase in faults if phrase == _NEEDS or (new.get(name) and not old.get(name))]
    added, removed = _FIELDS if after.is_record else _PARAMETERS
    term = (before or after).term
    for name, _ in faults:
        yield Problem(
            added if name in lacking else removed,
            terms.step(term, name) if after.is_record and name != "*" else term,
            Role.CALL,
            sentence(short(term), faults),
            _advice(lacking, len(faults) > len(lacking)),
            f"{terms.leaf(term)}{old}" if old != new else "",
            f"{terms.leaf(after.term)}{new}",
            SignatureChanged(terms.place(after.term), old, new),
            detail=name,
        )


def _advice(lacking: list[str], has_surplus: bool) -> str:
    if not lacking:
        return "Pass only the arguments that it takes."
    return f"Pass {listed(lacking)}" + (", and drop what it does not take." if has_surplus else ".")


def _misfits(call: Call, signature: Signature) -> Iterator[Fault]:
    """Each reason for a `TypeError`."""
    slots = [each.name for each in signature.positional]
    filled = slots[: len(call.positional)]
    if len(call.positional) > len(slots) and not signature.takes(Passing.STAR):
        yield Fault("*", f"is given {len(call.positional)} by position, and takes {len(slots)}")
    for keyword in call.keywords:
        parameter = signature.get(keyword)
        if parameter is None or parameter.passing is Passing.POSITION:
            if not signature.takes(Passing.DOUBLE_STAR):
                yield Fault(keyword, "does not take {}")
        elif keyword in filled:
            yield Fault(keyword, "is given {} both by position and by name")
    if call.complete:
        for each in signature.parameters:
            if each.required and each.name not in filled and each.name not in call.keywords:
                yield Fault(each.name, _NEEDS)


def _shifts(call: Call, old: Signature, new: Signature) -> Iterator[Fault]:
    """The first argument that still binds, but to another parameter."""

    def namesakes(signature: Signature) -> int:
        return sum(given == each.name for given, each in zip(call.positional, signature.positional, strict=False))

    if namesakes(new) > namesakes(old):
        return
    for _, was, now in zip(call.positional, old.positional, new.positional, strict=False):
        if was.name != now.name and not is_renamed(old, new, was.name, now.name):
            yield Fault(was.name if old.get(now.name) else now.name, f"takes `{now.name}` where `{was.name}` was")
            return


def is_renamed(old: Signature, new: Signature, was: str, now: str) -> bool:
    """Of two parameters at one position: the same thing under another name."""
    before, after = old.get(was), new.get(now)
    if before is None or after is None or new.get(was) or old.get(now):
        return False
    return before.annotation is None or after.annotation is None or before.annotation == after.annotation
