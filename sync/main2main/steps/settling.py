"""What only the ledger has to hear of goes into the commit at hand, so that it needs none of its own."""

from dataclasses import replace

from main2main.project import Project
from main2main.shims.entries import key
from main2main.shims.revisit import revisit
from main2main.steps.draft import Draft
from main2main.steps.postponed import WHY, awaited, caught_up


def settled(project: Project, draft: Draft) -> Draft:
    """Without the items that are no longer found. One that has waited in vain gets the reason why it stays."""
    for since in awaited(draft):
        if not (caught := caught_up(project, replace(draft, changed={}), since)).changed:
            draft = replace(draft, ledger=caught.ledger)
    seen = revisit(project, draft.plugin, draft.ledger.open, draft.end)
    closed = {entry.key: entry for entry, findings in seen.items() if not findings and entry.why != WHY}
    left = tuple(item for item in draft.left if key(item.finding) not in closed)
    return replace(draft, ledger=draft.ledger.minus(closed.values()), left=left)
