"""Tries a draft in the working tree with the user's commands: `--fixer`, `--format-with` and `--verify`."""

import json
import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace

from main2main.errors import BadInput
from main2main.outcome import Failure, OpenItem, Verified
from main2main.project import Project
from main2main.report.json import SCHEMA, record
from main2main.shims.entries import Failing
from main2main.shims.revisit import as_finding, revisit, standing
from main2main.steps import shell
from main2main.steps.adapt import new_break
from main2main.steps.draft import Draft
from main2main.steps.export import export
from main2main.steps.worktree import Worktree
from main2main.upstream import Revision


class NoCommands:
    """A dry run starts no outside program."""

    def formatted(self, draft: Draft) -> Draft:
        return draft

    verified = fixed = mended = formatted


class Commands:
    """Each method gives the draft back unchanged if its command is not set."""

    def __init__(self, project: Project, tree: Worktree, pin: str | None) -> None:
        self._project, self._settings, self._tree, self._pin = project, project.settings, tree, pin
        self._export = tree.scratch / "upstream"
        self._verdicts: dict[object, shell.Ran] = {}
        shutil.rmtree(self._export, ignore_errors=True)

    def formatted(self, draft: Draft) -> Draft:
        paths = [path for path, content in draft.changed.items() if path.endswith(".py") and content is not None]
        if not (self._settings.format_with and paths):
            return draft
        with self._tree.editing(draft.news(self._tree.read), anywhere=False) as edited:
            ran = format_files(self._settings.format_with, self._tree.root, paths)
        if ran.status:
            raise BadInput(f"--format-with failed at {draft.end.short} ({ran})")
        return draft.with_files({path: edited[path] for path in paths if path in edited})

    def verified(self, draft: Draft) -> Draft:
        if not self._settings.verify:
            return draft
        key = draft.end, frozenset(draft.plugin.files.items()), frozenset(draft.changed.items())
        if key not in self._verdicts:
            variables = self._variables(draft.end)
            with self._tree.showing(draft.news(self._tree.read)):
                self._verdicts[key] = shell.run(self._settings.verify, self._tree.root, variables)
        ran = self._verdicts[key]
        if ran.status:
            return replace(draft, verified=Verified.FAILED, failure=Failure(draft.end, ran.output or str(ran)))
        ledger = draft.ledger.minus(draft.ledger.all(Failing))
        return replace(draft, verified=Verified.PASSED, failure=None, ledger=ledger)

    def fixed(self, draft: Draft) -> Draft:
        """Hands over what is left, and the failure if there is one. Work that breaks something is dropped."""
        if not (self._settings.fixer and (draft.left or draft.failure)):
            return draft
        variables = self._variables(draft.end)
        with self._tree.editing(draft.news(self._tree.read), anywhere=True) as edited:
            ran = shell.run(self._settings.fixer, self._tree.root, variables, self._task(draft))
        if ran.status:
            return self._dropped(draft, f"it ended with {ran}")
        work = {path: content for path, content in edited.items() if path not in (self._pin, draft.ledger.path)}
        better = draft.with_files(work)
        if better.changed == draft.changed:
            return draft

        handed = {item.finding.identity for item in draft.left}
        entries = [entry for entry in draft.ledger.open if entry.identity in handed]
        seen = revisit(self._project, better.plugin, entries, draft.end)
        left = tuple(OpenItem(finding, entry.why) for entry in entries for finding in seen[entry])
        if harm := new_break(self._project, draft.plugin, better.plugin, draft.end, (item.finding for item in left)):
            return self._dropped(draft, harm)
        closed = [entry for entry in entries if not seen[entry]]
        identities = {entry.identity for entry in closed}
        if on_release := {item.finding.identity for item in draft.left if item.finding.on_release}:
            identities |= on_release - {each.identity for each in standing(self._project, better.plugin, draft.end)}
        fixed = [item.finding for item in draft.left if item.finding.identity in identities]
        if draft.failure:
            fixed.append(as_finding(self._project, Failing(draft.failure.cause.id).as_open(draft.ledger.path)))
        return self.formatted(replace(better, left=left, fixed=tuple(fixed), ledger=draft.ledger.minus(closed)))

    def mended(self, failed: Draft) -> Draft:
        """With the fixer's answer to the failure, if that passes."""
        answer = self.verified(self.fixed(failed))
        if not answer.failure:
            return answer
        return failed if answer.changed == failed.changed else self._dropped(failed, "verification fails.")

    def _dropped(self, draft: Draft, why: str) -> Draft:
        self._tree.notices.append(f"The fixer's work at {draft.end.short} was dropped, since {why}")
        return draft

    def _task(self, draft: Draft) -> str:
        findings = [record(item.finding) | {"why_open": item.why} for item in draft.left]
        failures = [{"upstream_commit": each.cause.id, "output": each.output} for each in [draft.failure] if each]
        return json.dumps({"schema": SCHEMA, "findings": findings, "failures": failures, "to": draft.end.id})

    def _variables(self, revision: Revision) -> dict[str, str]:
        export(self._project.upstream, revision, self._export)
        plugin = self._project.plugin
        folders: Sequence[object] = (
            self._export,
            (plugin.root / plugin.package_dir).parent,
            os.environ.get("PYTHONPATH"),
        )
        return {
            "MAIN2MAIN_COMMIT": revision.id,
            "PYTHONPATH": os.pathsep.join(str(folder) for folder in folders if folder),
            # Python takes bytecode to be fresh if second and size agree, and steps follow each other faster than that.
            "PYTHONDONTWRITEBYTECODE": "1",
        }


def format_files(command: str, root: os.PathLike[str], paths: Sequence[str]) -> shell.Ran:
    """pre-commit fails whenever it has changed a file, so only a second failure counts."""
    line = f"{command} {shlex.join(f'./{path}' if path.startswith('-') else path for path in paths)}"
    ran = shell.run(line, root, {})
    return shell.run(line, root, {}) if ran.status else ran
