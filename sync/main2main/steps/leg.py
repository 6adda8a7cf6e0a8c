"""The rest of the way, seen from where the plugin is: where may the next step end?"""

import bisect
from collections.abc import Iterable, Sequence

from main2main.analyzer import Analyzer
from main2main.changes import Moved, Removed
from main2main.findings import Finding, Kind
from main2main.plugin import Plugin
from main2main.shims.entries import Open, key
from main2main.shims.revisit import needs_work
from main2main.upstream import Revision


class Leg:
    """Revisions are counted from the start, which is 0.

    A check costs by the length of its range and the number of its files. So a step has one check of all files, over
    its own short range, and what holds at the target is carried from leg to leg.
    """

    def __init__(
        self, analyzer: Analyzer, plugin: Plugin, way: Sequence[Revision], known: Iterable[Open], before: Leg | None
    ) -> None:
        self.way = way
        self.last = len(way) - 1
        self._analyzer, self._plugin = analyzer, plugin
        self._known = {entry.key for entry in known}
        self._positions = {revision: position for position, revision in enumerate(way) if position}
        self._findings: dict[tuple[int, frozenset[str] | None], list[Finding]] = {}
        self._expected: list[Finding] = (
            [each for each in before._expected if each.cause in self._positions] if before else self.findings(self.last)
        )
        """At the target, as last seen. It lacks what upstream goes on to do to code that has since been rewritten."""

    def findings(self, end: int, files: frozenset[str] | None = None) -> list[Finding]:
        """Without those that are open already."""
        if (end, files) not in self._findings:
            found = self._analyzer.check(self._plugin, self.way[0], self.way[end], files=files) if end else []
            self._findings[end, files] = [each for each in found if needs_work(each) and key(each) not in self._known]
        return self._findings[end, files]

    def position(self, cause: Revision | None) -> int:
        """What no commit of the way explains, such as a difference to a side branch, is met at the first."""
        return self._positions.get(cause, 1) if cause else 1

    def next_end(self, limit: int) -> int:
        """The first commit that affects the plugin, else the limit; but never one inside a break that is reverted."""
        end = self._first_affected(limit)
        while end < limit and (passing := self._passing_breaks(end)):
            end = self._healed(passing, end, limit)
        while passing := self._passing_breaks(end):
            end = min(end, *(self.position(each.cause) for each in passing)) - 1
        return end

    def _first_affected(self, limit: int) -> int:
        """A finding names one cause, and an earlier commit may hide behind it. So causes only guide the search."""
        causes = sorted({min(self.position(each.cause), limit) for each in self._expected} | {limit})
        quiet, affected = 0, next((each for each in causes if self._lasting(each)), limit)
        lasting = self._lasting(affected)
        while lasting and affected - quiet > 1:
            probe = min(affected - 1, *(self.position(each.cause) for each in lasting))
            if probe <= quiet:
                probe = (quiet + affected) // 2
            if earlier := self._lasting(probe, _files(lasting)):
                affected, lasting = probe, earlier
            else:
                quiet = probe
        return affected

    def _healed(self, passing: Sequence[Finding], broken: int, limit: int) -> int:
        identities = {finding.identity for finding in passing}

        def is_healed(end: int) -> bool:
            return identities.isdisjoint(finding.identity for finding in self.findings(end, _files(passing)))

        # Most reverts come soon, and a short range is the cheaper to check.
        stride = 1
        while broken + stride < limit and not is_healed(broken + stride):
            broken, stride = broken + stride, stride * 4
        return bisect.bisect_left(range(min(broken + stride, limit)), True, lo=broken + 1, key=is_healed)

    def _lasting(self, end: int, files: frozenset[str] | None = None) -> list[Finding]:
        passing = self.passing(end, files)
        return [each for each in self.findings(end, files) if each not in passing and each.kind is not Kind.UNPARSABLE]

    def _passing_breaks(self, end: int) -> list[Finding]:
        return [each for each in self.passing(end) if each.is_open_break]

    def passing(self, end: int, files: frozenset[str] | None = None) -> list[Finding]:
        """The findings that are gone again at the target."""

        def unexpected() -> list[Finding]:
            return [
                each for each in self.findings(end, files) if not any(_continues(each, it) for it in self._expected)
            ]

        if doubtful := _files(unexpected()):
            seen = self.findings(self.last, None if (self.last, None) in self._findings else doubtful)
            renewed = doubtful | _files(seen)
            self._expected = [*seen, *(each for each in self._expected if each.site.file not in renewed)]
        return unexpected()


def _files(findings: Iterable[Finding]) -> frozenset[str]:
    return frozenset(finding.site.file for finding in findings)


def _continues(finding: Finding, final: Finding) -> bool:
    """At the target the same place is still in trouble, if of another kind, or what it uses is not there at all."""
    if finding.site.file != final.site.file:
        return False
    hidden = isinstance(final.change, Moved | Removed) and f"{finding.symbol}.".startswith(f"{final.symbol}.")
    return hidden or finding.identity == final.identity or finding.site.span == final.site.span
