"""An attribute of an object of unknown type, whose name has vanished from all of upstream."""

from collections.abc import Iterator

from main2main.checks.attributes import is_probed, kind_of
from main2main.checks.gone import removal
from main2main.checks.problem import Case, Problem
from main2main.findings import Role
from main2main.index import terms
from main2main.index.definitions import Class
from main2main.index.values import Foreign
from main2main.uses.guesses import is_distinctive
from main2main.uses.records import Access


def check(use: Access, case: Case) -> Iterator[Problem]:
    receiver, _, name = use.term.rpartition(".")
    if case.old is case.new or not is_distinctive(name) or name not in case.history.diff.redefined:
        return
    own = case.catalogue
    if use.stored or name in own.defined or name in own.assigned or name in own.declared or is_probed(use):
        return
    if case.old.find(use.term) or case.new.find(use.term) or terms.is_static(receiver):
        return
    if any(isinstance(value, Foreign) and not value.term.endswith("Module.()") for value in case.old.resolve(receiver)):
        return
    paths = case.history.touching(name)
    before, after = case.old.providers(paths, name), case.new.providers(paths, name)
    # A protocol speaks for all that implement it, whatever a straggler still defines.
    protocols = [cls for cls in before if _is_protocol(cls)]
    if protocols and not any(map(_is_protocol, after)):
        before = protocols
    elif after or not before or case.new.providers(case.history.archive.grep(case.history.end, name), name):
        return
    gone = terms.step(
        min(before, key=lambda cls: len(cls.name)).term, name
    )  # Subclasses and wrappers have longer names.
    yield removal(kind_of(case, gone), gone, Role.ATTRIBUTE, case)


def _is_protocol(cls: Class) -> bool:
    return any(terms.leaf(base) == "Protocol" for base in cls.bases)
