"""Gathers the fixes of one step and turns them into files."""

import ast
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from main2main.findings import Role
from main2main.rewrites.fix import Fallback, Fix
from main2main.rewrites.job import Job
from main2main.rewrites.shims.fallback_imports import fallback_block
from main2main.rewrites.text.imports import edit_imports
from main2main.rewrites.text.source import Source, Splice, span_of
from main2main.rewrites.unsure import Unsure
from main2main.rewrites.unused_imports import newly_unused


class Collision(Unsure):
    """The edit can only be made once another is."""


@dataclass(frozen=True)
class Draft:
    job: Job
    fixes: list[Fix] = field(default_factory=list)
    _claims: dict[Source, set[Splice]] = field(default_factory=lambda: defaultdict(set))

    def settled(self, fix: Fix) -> str | None:
        """Says so if an earlier fix has already put the site right."""
        site = fix.finding.site
        places = (each for earlier in self.fixes for each in earlier.settles)
        done = any((source.path, span_of(node)) == (site.file, site.span) for source, node in places)
        return "covered by another edit" if done and site.role is not Role.DEFINITION else None

    def add(self, fix: Fix) -> None:
        """Two fixes may make the very same splice."""
        claims = fix.splices + [(source, source.replacing(alias, "")) for source, alias in fix.drops]
        for source, claim in claims:
            if any(claim != other and claim.overlaps(other) for other in self._claims[source]):
                raise Collision("another edit changes the same code")
        for source, claim in claims:
            self._claims[source].add(claim)
        self.fixes.append(fix)

    def render(self) -> tuple[dict[str, bytes], dict[Fix, str]]:
        """The changed files, and the fixes that had to be taken back, with the reason."""
        failed: dict[Fix, str] = {}
        while True:
            fixes, files = [fix for fix in self.fixes if fix not in failed], {}
            for source in sorted({source for fix in fixes for source in fix.sources}, key=lambda each: each.path):
                own = [fix for fix in fixes if source in fix.sources]
                try:
                    files[source.path] = self._file(source, own)
                except (SyntaxError, UnicodeError, Unsure) as error:
                    culprits = [fix for fix in own if not self._renders(source, fix)] or own[-1:]
                    failed |= dict.fromkeys(culprits, f"the edit does not fit into the file: {error}")
                    break
            else:
                return files, failed

    def _renders(self, source: Source, fix: Fix) -> bool:
        try:
            self._file(source, [fix])
        except (SyntaxError, UnicodeError, Unsure):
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
        unused: set[ast.alias] = newly_unused(self.job, source, edited, splices)
        return edited.encode(edit_imports(edited, unused, [], width))


def _grouped(fallbacks: Iterable[Fallback]) -> Iterable[list[Fallback]]:
    groups: dict[object, list[Fallback]] = defaultdict(list)
    for each in fallbacks:
        groups[each.group].append(each)
    return groups.values()
