"""`shims.toml`: what a sync has to remember. People may write in it, so entries come and go and the rest stays."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import MISSING, asdict, dataclass, fields
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from main2main.errors import BadInput
from main2main.findings import Finding
from main2main.outcome import Shim
from main2main.project import Project
from main2main.shims.entries import Adapted, Failing, Open
from main2main.shims.revisit import as_finding, revisit

NAME = "shims.toml"
FORMAT = 1
SIZE_LIMIT = 8 * 1024 * 1024

Entry = Shim | Open | Failing | Adapted
_TABLES: dict[str, type[Entry]] = {"shim": Shim, "open": Open, "failing": Failing, "adapted": Adapted}
_HEAD = f"# Kept by main2main: the plugin's shims, and what is left for a person. Comments stay.\nformat = {FORMAT}\n"
_BOM = "\ufeff"


@dataclass(frozen=True, slots=True)
class _Block:
    """A stretch of the file: one entry with the comments that belong to it, or whatever stands between entries."""

    text: str
    entry: Entry | None = None


@dataclass(frozen=True)
class Ledger:
    path: str
    """Relative to the plugin's root."""
    blocks: tuple[_Block, ...] = (_Block(_HEAD),)

    @cached_property
    def shims(self) -> tuple[Shim, ...]:
        return self.all(Shim)

    @cached_property
    def open(self) -> tuple[Open, ...]:
        return self.all(Open)

    def all[E: Entry](self, table: type[E]) -> tuple[E, ...]:
        return tuple(block.entry for block in self.blocks if isinstance(block.entry, table))

    def plus(self, entries: Iterable[Entry]) -> Ledger:
        known = {block.entry for block in self.blocks}
        newline = "\r\n" if "\r\n" in self.blocks[0].text else "\n"
        added = [
            _Block(_written(each).replace("\n", newline), each) for each in dict.fromkeys(entries) if each not in known
        ]
        if added and not self._text.removeprefix(_BOM).strip():
            added.insert(0, _Block(_HEAD.replace("\n", newline)))
        elif added and not self._text.endswith("\n"):
            added.insert(0, _Block(newline))
        return Ledger(self.path, (*self.blocks, *added))

    def minus(self, entries: Iterable[Entry]) -> Ledger:
        gone = set(entries)
        return Ledger(self.path, tuple(block for block in self.blocks if block.entry not in gone))

    @property
    def content(self) -> bytes | None:
        """None if it has nothing to say: then there is no file."""
        return None if self._text.removeprefix(_BOM).split() == _HEAD.split() else self._text.encode()

    @cached_property
    def _text(self) -> str:
        return "".join(block.text for block in self.blocks)


def load(project: Project) -> Ledger:
    pin = project.pin
    path = PurePosixPath(pin.path if pin and not pin.branch else NAME).with_name(NAME).as_posix()
    file = project.plugin.root / path
    if not file.exists():
        return Ledger(path)
    try:
        if file.stat().st_size > SIZE_LIMIT:
            raise ValueError(f"it is larger than the limit of {SIZE_LIMIT >> 20} MiB")
        return parse(path, file.read_bytes().decode())
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, OSError, RecursionError) as error:
        raise BadInput(f"{path}: {error}") from None


def still_open(project: Project) -> list[Finding]:
    """What earlier runs left and nobody has fixed."""
    ledger = load(project)
    seen = revisit(project, project.plugin, ledger.open, project.target)
    failing = [as_finding(project, entry.as_open(ledger.path)) for entry in ledger.all(Failing)]
    return [*(finding for findings in seen.values() for finding in findings), *failing]


def parse(path: str, text: str) -> Ledger:
    """Raises `ValueError`."""
    body = text.removeprefix(_BOM)
    if not body.strip():
        return Ledger(path, (_Block(text),))
    document = tomllib.loads(body)
    version = document.pop("format", None)
    if type(version) is not int or version < 1:
        raise ValueError(f"it must begin with `format = {FORMAT}`")
    if version > FORMAT:
        raise ValueError(f"it has format {version}, and this main2main reads up to {FORMAT}: upgrade vllm-graft")

    head, *sections = _sections(body)
    if len(tomllib.loads(head)) > 1 or not document.keys() <= _TABLES.keys():
        raise ValueError(f"besides `format` it may hold only {', '.join(f'[[{name}]]' for name in _TABLES)} tables")
    blocks = [_Block(text.removesuffix(body) + head)]
    line = head.count("\n") + 1
    for section in sections:
        blocks += _blocks(section, line)
        line += section.count("\n")
    return Ledger(path, tuple(blocks))


def _sections(text: str) -> Iterator[str]:
    """Cuts before each table, or rather before the comments on top of it and the blank line above those."""
    lines = re.findall(r".*\n|.+", text)
    start = 0
    for number, line in enumerate(lines):
        if line.lstrip().startswith("[") and _is_toml("".join(lines[start:number])):  # else we are inside a value
            cut = number
            while cut > start and lines[cut - 1].lstrip().startswith("#"):
                cut -= 1
            cut -= cut > start and not lines[cut - 1].strip()
            yield "".join(lines[start:cut])
            start = cut
    yield "".join(lines[start:])


def _is_toml(text: str) -> bool:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return False
    return True


def _blocks(section: str, line: int) -> list[_Block]:
    """The entry, and apart from it the comments below its last key: those outlive it."""
    ((name, tables),) = tomllib.loads(section).items()
    lines = re.findall(r".*\n|.+", section)
    end = 1 + max(number for number, each in enumerate(lines) if each.strip() and not each.lstrip().startswith("#"))
    try:
        if not isinstance(tables, list):
            raise ValueError(f"must be written [[{name}]]")
        return [_Block("".join(lines[:end]), _entry(_TABLES[name], tables[0])), _Block("".join(lines[end:]))]
    except ValueError as error:
        header = line + section.partition("[")[0].count("\n")
        raise ValueError(f"the {name} entry near line {header}: {error}") from None


def _entry(table: type[Entry], values: dict[str, Any]) -> Entry:
    """Keys that we do not know are somebody's notes."""
    known = {}
    for field in fields(table):
        kind: Any = field.type
        if field.name in values:
            if not isinstance(values[field.name], int if kind is int else str):
                raise ValueError(f"`{field.name}` must be a {'number' if kind is int else 'string'}")
            known[field.name] = kind(values[field.name])
        elif field.default is MISSING:
            raise ValueError(f"`{field.name}` is missing")
    return table(**known)


def _written(entry: Entry) -> str:
    import tomlkit  # `check` only reads the ledger, and is spared the import

    name = next(name for name, table in _TABLES.items() if isinstance(entry, table))
    return f"\n[[{name}]]\n" + tomlkit.dumps(asdict(entry))
