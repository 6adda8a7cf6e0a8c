"""The uses of a whole plugin, and what only the whole can tell."""

import functools
import importlib.util
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from main2main import cores
from main2main.changes import Place
from main2main.index import terms
from main2main.index.snapshot import Library, Snapshot
from main2main.index.terms import Term
from main2main.memo import Memo, digest
from main2main.plugin import Plugin
from main2main.uses.entries import entry_guards
from main2main.uses.records import Access, Call, Def, FileUses, Location, Patch, Reference, Style, Subclass, Use
from main2main.uses.scanner import scan

_WORTH_A_FORK = 300_000
"""Bytes of source."""


@dataclass(frozen=True)
class Catalogue:
    files: Mapping[str, FileUses]
    paths: Mapping[str, str]
    """Each file as imports find it."""
    snapshot: Snapshot

    @cached_property
    def _by_kind(self) -> dict[type, list[tuple[str, Use, list[Location]]]]:
        found: dict[type, list[tuple[str, Use, list[Location]]]] = {}
        entries = entry_guards({self.paths[file]: scanned for file, scanned in self.files.items()})
        for file, scanned in self.files.items():
            entry = entries.get(self.paths[file])
            for use, locations in scanned.uses:
                guarded = use._replace(guard=(entry, *use.guard)) if entry else use
                found.setdefault(type(use), []).append((file, guarded, locations))
        return found

    def all[U: Use](self, kind: type[U]) -> list[tuple[str, U, list[Location]]]:
        return self._by_kind.get(kind, [])  # type: ignore[return-value]

    @cached_property
    def definitions(self) -> dict[Term, list[tuple[str, Def, Location]]]:
        found: dict[Term, list[tuple[str, Def, Location]]] = {}
        for file, use, locations in self.all(Def):
            found.setdefault(use.term, []).append((file, use, locations[-1]))
        return found

    @cached_property
    def methods(self) -> dict[str, list[Def]]:
        """By name."""
        found: dict[str, list[Def]] = {}
        for _, use, _ in self.all(Def):
            if use.owner:
                found.setdefault(terms.leaf(use.term), []).append(use)
        return found

    @cached_property
    def patches(self) -> dict[str, list[Patch]]:
        """By the last name of the target."""
        found: dict[str, list[Patch]] = {}
        for _, use, _ in self.all(Patch):
            found.setdefault(terms.leaf(use.term), []).append(use)
        return found

    @cached_property
    def replacements(self) -> set[Term]:
        return {use.replacement for _, use, _ in self.all(Patch)}

    def replacing(self, place: Place) -> Iterator[tuple[str, Def, Location]]:
        """The definitions that take a place. It goes by names, since a patch may still say where that used to be."""
        cls = terms.leaf(place.name.rpartition(".")[0])
        for patch in self.patches.get(place.leaf, ()):
            owner = terms.leaf(patch.term.rpartition(".")[0])
            if patch.style is Style.REPLACE and (owner == cls if cls else owner.islower()):
                yield from self.definitions.get(patch.replacement, ())

    @cached_property
    def stores(self) -> dict[str, list[Term]]:
        """The attributes of objects that the plugin assigns, by their last names."""
        found: dict[str, list[Term]] = {}
        for _, use, _ in self.all(Access):
            if use.stored:
                found.setdefault(terms.leaf(use.term), []).append(use.term)
        return found

    @cached_property
    def assigned(self) -> set[str]:
        """The attribute names that the plugin assigns on anything."""
        return self.stores.keys() | self.patches.keys()

    @cached_property
    def read(self) -> frozenset[str]:
        return frozenset[str]().union(*(scanned.read for scanned in self.files.values()))

    @cached_property
    def imported_from_upstream(self) -> set[str]:
        return {terms.leaf(use.term) for _, use, _ in self.all(Reference) if terms.is_upstream(use.term)}

    @cached_property
    def defined(self) -> set[str]:
        return {terms.leaf(use.term) for kind in (Def, Subclass) for _, use, _ in self.all(kind)}

    @cached_property
    def declared(self) -> frozenset[str]:
        """The names that the plugin's classes bind in their bodies."""
        return frozenset[str]().union(*(scanned.fields for scanned in self.files.values()))

    @cached_property
    def called(self) -> set[str]:
        return {terms.leaf(use.term) for _, use, _ in self.all(Call) if terms.SUPER not in use.term}

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset[str]().union(*(scanned.words for scanned in self.files.values()))


class Cataloguer:
    """Scans each version of a file once, and the files of a large plugin on all cores."""

    def __init__(self, memo: Memo, progress: Callable[[str, int, int], None]) -> None:
        self._memo, self._progress = memo, progress
        self._keys: dict[tuple[str, bytes], str] = {}
        self._sources: dict[str, bytes] = {}
        self._scanned: dict[str, FileUses] = {}
        self._library = Library(self._text)
        self._latest: tuple[dict[str, str], Catalogue] | None = None
        """A sync asks about one state of the plugin several times."""

    def keys(self, plugin: Plugin) -> dict[str, str]:
        """A hash for each file, of all that its uses depend on."""
        for file, data in plugin.files.items():
            if (file, data) not in self._keys:
                key = self._keys[file, data] = digest(plugin.package_dir, file, data)
                self._sources[key] = data
        return {file: self._keys[file, data] for file, data in sorted(plugin.files.items())}

    def catalogue(self, plugin: Plugin, meanwhile: Callable[[], None] = lambda: None) -> Catalogue:
        keys = self.keys(plugin)
        if self._latest is None or self._latest[0] != keys:
            self._scan(plugin, keys, meanwhile)
            files = {file: self._scanned[key] for file, key in keys.items()}
            paths = {file: import_path(plugin, file) for file in files}
            self._latest = keys, Catalogue(files, paths, self.snapshot(plugin))
        return self._latest[1]

    def _scan(self, plugin: Plugin, keys: dict[str, str], meanwhile: Callable[[], None]) -> None:
        for key in keys.values() - self._scanned.keys():
            if (scanned := self._memo.get(key)) is not None:
                self._scanned[key] = scanned
        waiting = sorted(
            (file for file, key in keys.items() if key not in self._scanned), key=lambda file: len(plugin.files[file])
        )
        ways = cores.available() if sum(len(plugin.files[file]) for file in waiting) > _WORTH_A_FORK else 1

        def scan_every_nth(way: int) -> dict[str, FileUses]:
            found, mine = {}, waiting[way::ways]
            for done, file in enumerate(mine, 1):
                found[keys[file]] = scanned = scan(import_path(plugin, file), plugin.files[file], plugin.package)
                self._memo.put(keys[file], scanned)
                if way == 0:
                    self._progress("Reading the plugin", done, len(mine))
            return found

        for part in cores.share(scan_every_nth, range(ways), meanwhile=meanwhile):
            self._scanned.update(part)

    def snapshot(self, plugin: Plugin) -> Snapshot:
        return Snapshot(self._library, {import_path(plugin, file): key for file, key in self.keys(plugin).items()})

    def _text(self, key: str) -> str:
        try:
            return importlib.util.decode_source(self._sources[key])
        except SyntaxError, ValueError:  # The scan reports it.
            return ""


def import_path(plugin: Plugin, file: str) -> str:
    return _import_path(plugin.package_dir, file)


@functools.cache  # A sync asks for each file several times a step.
def _import_path(package_dir: str, file: str) -> str:
    folder, _, name = file.removeprefix(package_dir[: package_dir.rfind("/") + 1]).rpartition("/")
    return f"{folder}/{name.removesuffix('.py')}".lstrip("/").replace(".", "_") + ".py"
