"""A function that is patched into a class has that class's `self`, and so has the plain class that holds it."""

from main2main.index.terms import Term
from main2main.index.world import World
from main2main.uses.catalogue import Catalogue
from main2main.uses.records import Patch


def hosts(catalogue: Catalogue, world: World) -> dict[Term, list[Term]]:
    found: dict[Term, list[Term]] = {}
    for _, patch, _ in catalogue.all(Patch):
        host = patch.term.rpartition(".")[0]
        function = world.function(patch.replacement) if patch.replacement else None
        if function and not function.is_upstream and (cls := world.cls(host)) and cls.is_upstream:
            holder = world.cls(function.term.rpartition(".")[0])
            if holder is None or not world.upstream_classes(holder):
                found.setdefault((holder or function).term, []).append(host)
    return found
