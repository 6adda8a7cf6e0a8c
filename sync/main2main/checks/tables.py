"""A new table of upstream's, keyed like one that the plugin registers itself in, that lacks the plugin's key."""

import re
from collections.abc import Iterator

from main2main.checks.problem import Case, Problem
from main2main.findings import Kind, Role
from main2main.index import terms
from main2main.index.definitions import Module
from main2main.uses.records import Registration


def check(use: Registration, case: Case) -> Iterator[Problem]:
    member = case.new.find(use.term)
    if member is None or not isinstance(module := member.owner, Module) or not module.is_upstream or case.on_release:
        return
    before = case.old.module(module.term)
    if before is None or before is module:
        return
    keys, key = terms.place(use.key).name.partition(".")[0], terms.place(use.key).name
    known = terms.leaf(use.term)
    filled = {terms.leaf(other.term) for _, other, _ in case.catalogue.all(Registration)}
    for statement in module.statements:
        if re.search(rf"^\s+{keys}\.\w+:", statement.text, re.MULTILINE) and key not in statement.text:
            for name in statement.entries:
                # A table that was split off keeps the words of the old one's name.
                if set(known.split("_")) < set(name.split("_")) and name not in filled and not before.get(name):
                    yield Problem(
                        Kind.BEHAVIOUR,
                        terms.step(module.term, name),
                        Role.OTHER,
                        f"`{name}` is a new table beside `{known}`, and has no entry for `{key}`.",
                        f"Register `{key}` there too.",
                        detail=name,
                    )
