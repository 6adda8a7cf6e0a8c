"""A named tuple that is taken apart into another number of targets than it has fields."""

from collections.abc import Iterator

from main2main.checks.problem import Case, Problem
from main2main.findings import Kind, Role
from main2main.index import terms
from main2main.index.constructors import tuple_fields
from main2main.index.values import Instance
from main2main.uses.records import Unpacking


def check(use: Unpacking, case: Case) -> Iterator[Problem]:
    match case.old.resolve(use.term), case.new.resolve(use.term):
        case [Instance(was)], [Instance(cls)] if cls.is_upstream:
            old, new = tuple_fields(case.old, was), tuple_fields(case.new, cls)
            grew = len(new) > use.targets and not use.starred
            if old and new and (grew or len(new) < use.targets):
                changed = [name for name in (new if grew else old) if name not in (old if grew else new)]
                yield Problem(
                    Kind.FIELD_ADDED if grew else Kind.FIELD_REMOVED,
                    terms.step(was.term, changed[0]) if changed else was.term,
                    Role.OTHER,
                    f"`{cls.name}` is a tuple of {len(new)}, and is taken apart into {use.targets}.",
                    "Give each field a target, or read the fields by name.",
                    f"{was.name}({', '.join(old)})" if old != new else "",
                    f"{cls.name}({', '.join(new)})",
                )
