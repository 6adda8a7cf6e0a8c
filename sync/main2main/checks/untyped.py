"""An attribute of an object of unknown type, whose name has vanished from all of upstream."""

import re
from collections.abc import Iterator

from main2main.checks.attributes import is_probed, kind_of
from main2main.checks.gone import removal
from main2main.checks.problem import Case, Problem
from main2main.findings import Role
from main2main.index import terms
from main2main.index.definitions import Class
from main2main.index.terms import Term
from main2main.index.values import Foreign
from main2main.index.world import World
from main2main.uses.records import Access


def check(use: Access, case: Case) -> Iterator[Problem]:
    receiver, _, name = use.term.rpartition(".")
    # A short name may as well belong to torch or transformers.
    if case.old is case.new or name.strip("_").count("_") < 2 or name not in case.history.diff.words:
        return
    own = case.catalogue
    if use.stored or name in own.defined or name in own.assigned or name in own.declared or is_probed(use):
        return
    if case.old.find(use.term) or case.new.find(use.term) or terms.is_static(receiver):
        return
    if any(isinstance(value, Foreign) and not value.term.endswith("Module.()") for value in case.old.resolve(receiver)):
        return
    paths = case.history.touching(name)
    if (homes := _definitions(case.old, paths, name)) and not _definitions(case.new, paths, name):
        archive, end = case.history.archive, case.history.end
        if not _definitions(case.new, archive.upstream.store.grep(end.sha, [name])[name], name):
            yield removal(kind_of(case, homes[0]), homes[0], Role.ATTRIBUTE, case)


def _definitions(world: World, paths: list[str], name: str) -> list[Term]:
    """The members of that name in these files, a protocol's first."""
    modules = [module for module in map(world.upstream.file, paths) if module and name in module.text]
    classes = [each for module in modules for each in module.definitions.values() if isinstance(each, Class)]
    found = [cls for cls in classes if world.inherited([cls], name)]
    found.sort(key=lambda cls: not any(re.search(r"\b(Protocol|ABC)$", base) for base in cls.bases))
    return [terms.step(cls.term, name) for cls in found]
