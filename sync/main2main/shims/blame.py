"""What the plugin's own history knows about a guard that no ledger records."""

import re
from dataclasses import replace

import git

from main2main.errors import BadInput
from main2main.project import Project
from main2main.shims.guards import Guard

_BLAMED = re.compile(r"^([0-9a-f]{40,64}) \d+ \d+", re.MULTILINE)


def pins_when_written(project: Project, guard: Guard) -> set[str] | None:
    """Where the pin stood when the guard's lines were last changed: its branch for main worked there."""
    pin, repository = project.pin, git.Git(project.plugin.root)
    if pin is None or pin.branch:
        return None
    pins = set()
    try:
        for source, statement in guard.dependents:
            blame = repository.blame("--porcelain", f"-L{statement.lineno},{statement.end_lineno}", "--", source.path)
            for commit in set(_BLAMED.findall(blame)):
                content = repository.cat_file("blob", f"{commit}:./{pin.path}", stdout_as_string=False)
                pins.add(replace(pin, content=content).revision.id)
    except git.GitCommandError, BadInput:  # no repository, lines that are not committed, or no pin back then
        return None
    return pins
