"""Status records for people and for programs."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from graft.patch import State, Status

_COLOURS = {State.APPLIED: "green", State.PENDING: "yellow", State.SKIPPED: "dim", State.FAILED: "bold red"}


def print_status(records: Iterable[Status]) -> None:
    """Print a table for each registry: `print_status(patches.status())`."""
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 10_000  # a pipe gets one line a patch, whole, so that `grep` works
    by_registry: dict[str, list[Status]] = {}
    for record in records:
        by_registry.setdefault(record.registry, []).append(record)
    for name, group in by_registry.items():
        counts = Counter(record.state for record in group)
        summary = ", ".join(f"{counts[state]} {state}" for state in _COLOURS if counts[state])
        console.print(Text.assemble((name, "bold"), f": {summary}"))
        with console.capture() as table:
            console.print(_stacked(group) if console.is_terminal else _flat(group))
        print(*(line.rstrip() for line in table.get().splitlines() if line.strip()), "", sep="\n")
        for record in group:
            if record.state is State.FAILED:
                console.print(Text(f"cannot patch {record.target}:", "bold red"), record.reason, soft_wrap=True)
                console.print(f"  declared at {record.declared}\n", soft_wrap=True)


def as_json(records: Iterable[Status]) -> str:
    return json.dumps({"schema": 1, "patches": [asdict(record) for record in records]}, indent=2)


def _flat(records: list[Status]) -> Table:
    table = Table("State", "Action", "Target", "Why", "Notes", box=None, pad_edge=False)
    for record in records:
        table.add_row(record.state, record.action, record.target, " ".join(record.why.split()), _notes(record))
    return table


def _stacked(records: list[Status]) -> Table:
    """Targets are long and terminals narrow, so the words go under the target."""
    table = Table("State", "Action", "Target, and why", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    table.columns[-1].overflow = "fold"
    for record in records:
        notes = f"\n{notes}" if (notes := _notes(record)) else ""
        words = Text.assemble((record.target, "cyan"), f"\n{record.why}", (notes, "dim"))
        table.add_row(Text(record.state, _COLOURS[record.state]), record.action, words)
    return table


def _notes(record: Status) -> str:
    notes = [f"for {distribution}{versions}" for distribution, versions in record.versions.items()]
    notes += [f"until {record.until}"] if record.until else []
    notes += [record.reason] if record.state is State.SKIPPED else []
    return "; ".join(notes)
