"""The rest of the way, seen from where the plugin is: where may the next step end?"""

import bisect
from collections.abc import Sequence, Set

from main2main.analyzer import Analyzer
from main2main.changes import Moved, Removed
from main2main.findings import Finding, Kind
from main2main.plugin import Plugin
from main2main.shims.revisit import needs_work
from main2main.upstream import Revision


class Leg:
    """Revisions are counted from the start, which is 0. A check is dear, so each is made once, and only if needed."""

    def __init__(self, analyzer: Analyzer, plugin: Plugin, way: Sequence[Revision], known: Set[object]) -> None:
        """`known` holds the identities of the items that are already open."""
        self.way = way
        self.last = len(way) - 1
        self._analyzer, self._plugin, self._known = analyzer, plugin, known
        self._positions = {revision: position for position, revision in enumerate(way)}
        self._findings: dict[int, list[Finding]] = {0: []}

    def findings(self, end: int) -> list[Finding]:
        if end not in self._findings:
            found = self._analyzer.check(self._plugin, self.way[0], self.way[end])
            self._findings[end] = [each for each in found if needs_work(each) and each.identity not in self._known]
        return self._findings[end]

    def position(self, cause: Revision | None) -> int:
        """What no commit of the way explains, such as a difference to a side branch, is met at the first."""
        return self._positions.get(cause, 1) if cause else 1

    def next_end(self, limit: int) -> int:
        """The first commit that affects the plugin, else the limit; but never one inside a break that is reverted."""
        end = self._first_affected(limit)
        while end < limit and self._passing(end):
            end = self._healed(end, limit)
        while passing := self._passing(end):
            end = max(min(end, *(self.position(each.cause) for each in passing)) - 1, 0)
        return end

    def _first_affected(self, limit: int) -> int:
        """A finding names one cause, and an earlier commit may hide behind it. So causes only guide the search."""
        quiet, affected = 0, limit
        while affected - quiet > 1 and (lasting := self._lasting(affected)):
            probe = min(affected - 1, *(self.position(each.cause) for each in lasting))
            if probe <= quiet:
                probe = (quiet + affected) // 2
            quiet, affected = (quiet, probe) if self._lasting(probe) else (probe, affected)
        return affected

    def _healed(self, broken: int, limit: int) -> int:
        passing = {finding.identity for finding in self._passing(broken)}

        def is_healed(end: int) -> bool:
            return passing.isdisjoint(finding.identity for finding in self.findings(end))

        return bisect.bisect_left(range(limit), True, lo=broken + 1, key=is_healed)

    def _lasting(self, end: int) -> list[Finding]:
        return [each for each in self.findings(end) if each.kind is not Kind.UNPARSABLE and self._lasts(each)]

    def _passing(self, end: int) -> list[Finding]:
        return [each for each in self.findings(end) if not self._lasts(each)]

    def _lasts(self, finding: Finding) -> bool:
        return any(_continues(finding, final) for final in self.findings(self.last))


def _continues(finding: Finding, final: Finding) -> bool:
    """At the target the same place is still in trouble, if of another kind, or what it uses is not there at all."""
    if finding.site.file != final.site.file:
        return False
    hidden = isinstance(final.change, Moved | Removed) and f"{finding.symbol}.".startswith(f"{final.symbol}.")
    return hidden or finding.identity == final.identity or finding.site.span == final.site.span
