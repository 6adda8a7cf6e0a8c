"""A module that its package imports only behind guards runs only where one of them holds."""

from collections.abc import Mapping

from main2main.index import terms
from main2main.index.conditions import All, Condition, Guard, Not
from main2main.index.snapshot import term_of
from main2main.uses.records import FileUses, Patch, Reference


def entry_guards(files: Mapping[str, FileUses]) -> dict[str, Condition]:
    """By path, for the modules that have one. A module that nothing imports may be an entry point."""
    paths = {term_of(path): path for path in files}
    guards: dict[str, set[Guard]] = {}
    for importer, scanned in files.items():
        for use, _ in scanned.uses:
            named = use.replacement if isinstance(use, Patch) else use.term if isinstance(use, Reference) else ""
            if terms.package(named) == terms.package(importer):
                module = named.replace(".", "/")
                while module:
                    if module in paths and paths[module] != importer:
                        guards.setdefault(paths[module], set()).add(use.guard)
                    module = module.rpartition("/")[0]
    return {
        path: Not(All(tuple(Not(All(guard)) for guard in sorted(ways, key=repr))))
        for path, ways in guards.items()
        if () not in ways and path.count("/") > path.endswith("__init__.py")
    }
