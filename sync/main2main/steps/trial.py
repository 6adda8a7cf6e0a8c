"""Makes the draft of a step and tries it. If verification fails, finds the upstream commit that is to blame."""

import bisect
from dataclasses import dataclass, replace

from main2main.outcome import OpenItem
from main2main.project import Project
from main2main.shims.entries import Failing, Open
from main2main.steps.adapt import adapt
from main2main.steps.commands import Commands, NoCommands
from main2main.steps.draft import Draft
from main2main.steps.leg import Leg
from main2main.steps.pins import Pins
from main2main.steps.postponed import WHY, postponed


@dataclass(frozen=True, slots=True)
class Trial:
    project: Project
    commands: Commands | NoCommands
    pins: Pins
    here: Draft
    leg: Leg

    def step(self, end: int, *, may_leap: bool) -> Draft:
        """The step to `end`; or, if that fails verification, to where the failure begins or to where it is over."""
        commands, keep_going = self.commands, self.project.settings.keep_going
        draft = commands.fixed(self._drafted(end))
        if draft.breaks and not keep_going:
            return draft
        draft = commands.verified(draft)
        if not draft.failure or (keep_going and draft.ledger.all(Failing)):
            return draft

        if may_leap and end < self.leg.last:
            whole = self._drafted(self.leg.last)
            if not whole.breaks and not (whole := commands.verified(whole)).failure:
                return whole
        # The commit that ends a step is the likeliest cause, so its parent is tried first.
        if end > 1 and self._fails(end - 1):
            end = bisect.bisect_left(range(end - 1), True, lo=1, key=self._fails)
            draft = self._plain(end)
        elif not draft.breaks:
            draft = self._plain(end)  # nothing speaks for the fixer's work, and no open break explains the failure
        if end == 1 and (at_pin := self._plain(0).failure):
            return replace(draft, failure=replace(at_pin, already=True))
        return commands.mended(draft)

    def _fails(self, position: int) -> bool:
        return self._plain(position).failure is not None

    def _plain(self, position: int) -> Draft:
        return self.commands.verified(self._drafted(position))

    def _drafted(self, position: int) -> Draft:
        here, end = self.here, self.leg.way[position]
        passing = self.leg.passing(position)
        lasting = [each for each in self.leg.findings(position) if each not in passing]
        waiting = postponed(self.project, lasting, here.end, end)
        done = adapt(self.project, here.plugin, here.end, end, self.leg.findings(position), passing + waiting)
        items = *done.left, *(OpenItem(each, WHY) for each in waiting)
        draft = here.rewritten(end, done, here.ledger.plus(Open.of(item, here.end) for item in items))
        draft = self.commands.formatted(replace(draft, left=done.left))
        # If the step before rides along with this one, its pin is not on disk yet.
        pins = self.pins.moved({**here.changed, **draft.changed}, here.end, end) if position else here.changed
        return draft.with_files(pins)
