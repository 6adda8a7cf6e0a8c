"""Signs that an argument does not mean what its parameter's name says."""

import ast
import re

from main2main.changes import Place
from main2main.rewrites.learning.commit import Commit
from main2main.rewrites.text.names import names_in
from main2main.rewrites.text.source import Function
from main2main.signature import Parameter, Signature

_STANDS_FOR = {bool: {"bool", "int"}, int: {"bool", "int", "float"}, float: {"int", "float"}, str: {"str"}}


def contradicts(value: ast.expr, parameter: Parameter) -> bool:
    """A literal such as a string, for a parameter that is declared as a flag or a number."""
    declared = set(re.findall(r"\w+", parameter.annotation or "")) - {"None", "Optional"}
    suiting = _STANDS_FOR.get(type(value.value)) if isinstance(value, ast.Constant) else None
    return bool(suiting and declared and declared <= {"bool", "int", "float", "str"} - suiting)


def reworked_helper(commit: Commit, place: Place) -> str | None:
    """A function that upstream's runs, whose parameters were renamed as well, and that now does something else."""
    (before, _), (after, function) = commit.old_function(place), commit.new_function(place)
    reached = [function]
    for caller in reached:
        for name in sorted({each.id for each in names_in(caller)} & before.functions.keys() & after.functions.keys()):
            old, new = before.functions[name], after.functions[name]
            were, are = (set(Signature.of(each.args).names) for each in (old, new))
            if new not in reached and were - are and are - were:
                if _outline(old) != _outline(new):
                    return name
                reached.append(new)
    return None


def _outline(function: Function) -> list[type]:
    """The same for two bodies that differ only in names."""
    return [type(node) for statement in function.body for node in ast.walk(statement)]
