"""Gathers the fixes of one step and turns them into files."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from main2main.findings import Finding, Role
from main2main.rewrites.fix import Fallback, Fix
from main2main.rewrites.job import Job
from main2main.rewrites.shims.fallback_imports import fallback_block
from main2main.rewrites.text.grammar import OLDEST, oldest_python
from main2main.rewrites.text.imports import edit_imports
from main2main.rewrites.text.source import Source, Splice, span_of
from main2main.rewrites.unsure import Unsure
from main2main.rewrites.unused_imports import newly_unused

_MISFITS = (SyntaxError, UnicodeError, Unsure)
_WORD = re.compile(r"\w+")


class Collision(Unsure):
    """The edit can only be made once another is."""


@dataclass(frozen=True)
class Draft:
    job: Job
    fixes: list[Fix] = field(default_factory=list)
    _claims: dict[Source, set[Splice]] = field(default_factory=lambda: defaultdict(set))

    def covers(self, fix: Fix) -> bool:
        """Whether an earlier fix puts the site right along the way. If so, this one stands or falls with it."""
        site = fix.finding.site
        for earlier in self.fixes:
            if any((source.path, span_of(node)) == (site.file, site.span) for source, node in earlier.settles):
                fix.relies_on.append((earlier.source, earlier.finding.site.span))
        return bool(fix.relies_on)

    def add(self, fix: Fix) -> None:
        """Two fixes may make the very same splice."""
        claims = fix.splices + [(source, source.replacing(node, "")) for source, node in (*fix.drops, *fix.reserves)]
        for source, claim in claims:
            if any(claim != other and claim.overlaps(other) for other in self._claims[source]):
                raise Collision("another edit changes the same code")
        for source, claim in claims:
            self._claims[source].add(claim)
        self.fixes.append(fix)

    def render(self, left: Sequence[Finding]) -> tuple[dict[str, bytes], dict[Fix, str]]:
        """The changed files, and the fixes that had to be taken back, with the reason."""
        withdrawn: dict[Fix, str] = {}
        while True:
            fixes = [fix for fix in self.fixes if fix not in withdrawn]
            still_open = [*left, *(fix.finding for fix in withdrawn)]
            doubts = {fix: why for fix in fixes if (why := _half_done(fix, still_open))}
            files = {}
            for source in sorted({each for fix in fixes for each in fix.sources if not doubts}, key=lambda s: s.path):
                own = [fix for fix in fixes if source in fix.sources]
                try:
                    files[source.path] = self._file(source, own)
                except _MISFITS as error:
                    culprits = [fix for fix in own if not self._renders(source, fix)] or own[-1:]
                    doubts |= dict.fromkeys(culprits, f"the edit does not fit into the file: {error}")
            if not doubts:
                return files, withdrawn
            withdrawn |= doubts

    def _renders(self, source: Source, fix: Fix) -> bool:
        try:
            self._file(source, [fix])
        except _MISFITS:
            return False
        return True

    def _file(self, source: Source, fixes: list[Fix]) -> bytes:
        width = self.job.width
        splices = dict.fromkeys(splice for fix in fixes for its, splice in fix.splices if its is source)
        drops = {alias for fix in fixes for its, alias in fix.drops if its is source}
        needs = [need for fix in fixes for its, need in fix.needs if its is source]
        fallbacks = (each for fix in fixes if fix.source is source for each in fix.fallbacks)
        blocks = [fallback_block(source, group, width) for group in _grouped(fallbacks)]
        edited = Source(source.path, source.encode([*edit_imports(source, drops, blocks + needs, width), *splices]))
        if (needed := oldest_python(edited)) > OLDEST and needed > oldest_python(source):
            raise Unsure("the new code needs Python {}.{}, and the old did not".format(*needed))
        unused: set[ast.alias] = newly_unused(self.job, source, edited, splices)
        return edited.encode(edit_imports(edited, unused, [], width))


def _half_done(fix: Fix, still_open: Sequence[Finding]) -> str | None:
    """Some edits are only right together with others."""
    for source, span in fix.relies_on:
        if any((each.site.file, each.site.span) == (source.path, span) for each in still_open):
            return f"it needs another place in {source.path} to change first"
    site = fix.finding.site
    for other in still_open if fix.is_merge else ():
        here = other.site.file == site.file
        inside = here and site.span.line <= other.site.line <= site.span.end_line
        # A release from PyPI is a thousand changes, and two files seldom share one of them.
        related = here or (other.site.role is Role.DEFINITION and other.cause and other.cause.id == other.cause.sha)
        if related and not inside and other.cause == fix.finding.cause and (here or not _is_apart(fix.finding, other)):
            where = f"`{other.site.scope}`" if here and other.site.scope else other.site.file
            return f"the same upstream change is left open in {where}, and half of it may do harm"
    return None


def _is_apart(mended: Finding, other: Finding) -> bool:
    """A large commit does many things. A break does not wait for a drift whose change has no word in common with it."""
    ours, theirs = ({*_WORD.findall(each.old)} ^ {*_WORD.findall(each.new)} for each in (mended, other))
    return mended.is_open_break and not other.is_open_break and bool(ours and theirs) and ours.isdisjoint(theirs)


def _grouped(fallbacks: Iterable[Fallback]) -> Iterable[list[Fallback]]:
    groups: dict[object, list[Fallback]] = defaultdict(list)
    for each in fallbacks:
        groups[each.group].append(each)
    return groups.values()
