"""Upstream's old and new form as a short diff, in which the eye finds the change."""

import difflib

from main2main.findings import Finding

_MOST_LINES = 16
_LONG_LINE = 100


def old_and_new(finding: Finding) -> list[str]:
    old, new = finding.old.splitlines(), finding.new.splitlines()
    diff = list(difflib.unified_diff(old, new, n=1, lineterm=""))[3:]
    shown = diff if len(diff) <= _MOST_LINES + 1 else diff[:_MOST_LINES]
    rivals = {"-": new, "+": old, " ": new}
    lines = ["  …" if line[0] == "@" else f"{line[0]} {_condensed(line[1:], rivals[line[0]])}" for line in shown]
    return lines if shown is diff else [*lines, f"  … {len(diff) - len(shown)} more lines"]


def _condensed(line: str, rivals: list[str]) -> str:
    """A long list of parameters or arguments, without the stretches that its counterpart has too."""
    if len(line) <= _LONG_LINE or not rivals:
        return line
    items = line.split(", ")
    counterpart = max((rival.split(", ") for rival in rivals), key=lambda theirs: len({*items} & {*theirs}))
    shared = difflib.SequenceMatcher(None, items, counterpart, autojunk=False).get_matching_blocks()
    for first, _, size in reversed(shared):
        if size > 3:
            items[first + 1 : first + size - 1] = ["…"]
    return ", ".join(items)
