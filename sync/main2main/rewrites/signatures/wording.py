"""What an edit did to a list of parameters or arguments, for the summary."""

from collections.abc import Collection, Mapping

from main2main.checks.faults import listed


def described(names: Mapping[str, Collection[str]]) -> str:
    """From the names that go with each verb: "takes `a`, `b` and `c`; no longer needs `d`"."""
    parts = [f"{verb} {listed(each)}" for verb, each in names.items() if each]
    return "; ".join(parts) or "follows the new parameters"
