"""One plugin, at each revision of upstream."""

from collections.abc import Mapping

from main2main.index.history import Archive
from main2main.index.snapshot import Snapshot
from main2main.index.terms import Term
from main2main.index.world import World
from main2main.upstream import Revision


class Worlds:
    def __init__(self, archive: Archive, plugin: Snapshot) -> None:
        self._archive, self._plugin = archive, plugin
        self._hosts: dict[Term, list[Term]] = {}
        self._moves: dict[Term, Term] = {}
        self._made: dict[Revision, World] = {}

    def __getitem__(self, revision: Revision) -> World:
        if revision not in self._made:
            upstream = self._archive.snapshot(revision)
            world = World(revision, self._archive.version, upstream, self._plugin, self._hosts, self._moves)
            self._made[revision] = world
        return self._made[revision]

    def learn(self, *, hosts: Mapping[Term, list[Term]] = {}, moves: Mapping[Term, Term] = {}) -> None:
        """A world remembers its answers, so new facts need new worlds."""
        if hosts or moves.items() - self._moves.items():
            self._hosts, self._moves, self._made = {**self._hosts, **hosts}, {**self._moves, **moves}, {}
