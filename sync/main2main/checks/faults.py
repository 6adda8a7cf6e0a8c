"""Several things wrong with one list of parameters, said in one sentence."""

from collections.abc import Iterable
from typing import NamedTuple


class Fault(NamedTuple):
    parameter: str
    phrase: str
    """With `{}` for the parameter."""


def listed(names: Iterable[str]) -> str:
    *first, last = (f"`{name}`" for name in names)
    return f"{', '.join(first)} and {last}" if first else last


def sentence(subject: str, faults: Iterable[Fault]) -> str:
    grouped: dict[str, list[str]] = {}
    for parameter, phrase in faults:
        grouped.setdefault(phrase, []).append(parameter)
    return f"`{subject}` " + "; it ".join(phrase.format(listed(names)) for phrase, names in grouped.items()) + "."
