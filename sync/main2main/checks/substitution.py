"""Whether the plugin's function can take the calls that upstream makes to the one that it stands in for."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from main2main.changes import SignatureChanged
from main2main.checks.callers import Callers
from main2main.checks.calls import is_renamed
from main2main.checks.faults import Fault, sentence
from main2main.checks.problem import Case, Problem, short
from main2main.findings import Kind, Role, Severity
from main2main.index import terms
from main2main.index.definitions import Class
from main2main.index.terms import Term
from main2main.signature import Parameter, Passing, Signature

_NOT_TAKEN = "is given {}, which the plugin's version does not take"


class Original(NamedTuple):
    term: Term
    signature: Signature


def problems(
    kind: Kind,
    own: Signature,
    before: Original,
    after: Original,
    case: Case,
    callers: tuple[Term, ...] = (),
    overrider: Class | None = None,
) -> Iterator[Problem]:
    old, new = before.signature.without_self(), after.signature.without_self()
    own = own.bound() if new != after.signature else own.without_self()
    upstreams = Callers(case, after.term, new, callers, overrider, old.names != new.names)
    faults = list(_faults(own, old, new, upstreams))
    # Where the plugin calls it too, one revision cannot tell whether upstream's callers ever run beside it.
    is_latent = case.is_audit and terms.leaf(after.term.removesuffix(".__init__")) in case.catalogue.called
    # Only the callers have changed. Searching all files for earlier ones is dear, so known faults are spared it.
    unchanged = faults and old == new and case.old is not case.new
    known = list(_faults(own, old, new, replace(upstreams, case=case.at(case.old)))) if unchanged else faults
    for fault in faults:
        is_usual = fault.phrase == _NOT_TAKEN and fault not in known and upstreams.are_only_more(fault.parameter)
        yield Problem(
            kind,
            before.term,
            Role.DEFINITION,
            sentence(short(before.term), faults),
            "Give the plugin's version upstream's parameters, and use or forward the new ones.",
            f"{terms.leaf(before.term)}{before.signature}" if old != new else "",
            f"{terms.leaf(after.term)}{after.signature}",
            SignatureChanged(terms.place(after.term), before.signature, after.signature),
            Severity.DRIFT if is_latent or is_usual else Severity.BREAK,
            detail=fault.parameter,
        )


def _faults(own: Signature, old: Signature, new: Signature, callers: Callers) -> Iterator[Fault]:
    mine, theirs = ([each.name for each in signature.positional] for signature in (own, new))
    # The plugin's own name for one of upstream's positions.
    aliases = {
        name: other for name, other in zip(theirs, mine, strict=False) if not own.get(name) and not new.get(other)
    }
    for parameter in (each for each in new.parameters if not each.variadic):
        name = parameter.name
        if alias := aliases.get(name):
            if old.get(alias) and not old.get(name) and not is_renamed(old, new, alias, name):
                yield Fault(name, f"takes {{}} where `{alias}` was")
            elif not own.takes(Passing.DOUBLE_STAR) and callers.pass_by_name(name):
                yield Fault(name, _NOT_TAKEN)
        elif not own.get(name):
            if _is_refused(parameter, own, callers):
                yield Fault(name, _NOT_TAKEN)
        elif (
            name in theirs
            and mine[theirs.index(name) :][:1] != [name]
            and (name in mine or not own.takes(Passing.STAR))
        ):
            # Only a reordering shows in nothing else, and then no call site has changed its words.
            is_reordered = parameter.required and old.names != new.names and set(old.names) == set(new.names)
            if is_reordered or callers.pass_by_position(name):
                yield Fault(name, "is given {} at another position than the plugin's version has")
    if not (new.takes(Passing.STAR) or new.takes(Passing.DOUBLE_STAR)):
        for each in own.parameters:
            if each.required and not new.get(each.name) and each.name not in aliases.values():
                yield Fault(each.name, "is called without {}, which the plugin's version needs")


def _is_refused(parameter: Parameter, own: Signature, callers: Callers) -> bool:
    any_position, any_name = own.takes(Passing.STAR), own.takes(Passing.DOUBLE_STAR)
    if parameter.required and not any_name and not (any_position and parameter.passing is not Passing.KEYWORD):
        return True
    by_name = not any_name and callers.pass_by_name(parameter.name)
    return by_name or (not any_position and callers.pass_by_position(parameter.name))
