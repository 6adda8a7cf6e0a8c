"""What an edit did to a list of parameters or arguments, for the summary."""

from collections.abc import Collection, Mapping


def described(names: Mapping[str, Collection[str]]) -> str:
    """From the names that go with each verb: "takes `a`, `b` and `c`; no longer needs `d`"."""
    parts = [f"{verb} {_listed(each)}" for verb, each in names.items() if each]
    return "; ".join(parts) or "follows the new parameters"


def _listed(names: Collection[str]) -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} and {last}" if others else last
