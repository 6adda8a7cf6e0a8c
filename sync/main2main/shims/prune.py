"""`main2main shims prune`: removes what nothing from the oldest supported revision on needs."""

from collections.abc import Mapping
from dataclasses import dataclass

from main2main.errors import BadInput
from main2main.outcome import Shim
from main2main.project import Project
from main2main.shims import ledger
from main2main.shims.guards import Guard, find_guards
from main2main.shims.moving import retargeting
from main2main.shims.reader import Reader
from main2main.shims.removal import remove
from main2main.shims.verdicts import Action, Judge, Verdict, contains, title
from main2main.steps.commands import format_files
from main2main.steps.dry import DryTree, diff
from main2main.steps.worktree import replace_file
from main2main.upstream import Revision


@dataclass(frozen=True, slots=True, order=True)
class Record:
    file: str
    line: int
    """Before the pruning."""
    text: str


@dataclass(frozen=True, slots=True)
class Pruned:
    removed: tuple[Record, ...] = ()
    moved: tuple[Record, ...] = ()
    kept: tuple[Record, ...] = ()
    diff: str = ""
    """Of a dry run."""


def prune(project: Project, oldest: Revision) -> Pruned:
    """Edits the working tree, and commits nothing."""
    root, stored = project.plugin.root, ledger.load(project)
    tracked = DryTree(root).tracked()
    job = Reader.of(project, oldest)
    guards = [each for each in find_guards(job, stored.shims) if not tracked or each.source.path in tracked]
    verdicts = Judge(project, stored.shims, oldest, _later(project, oldest)).verdicts(guards)
    moves = retargeting(_with(Action.MOVE, verdicts), oldest.release or "")
    plugin, stuck = remove(job, {guard: verdicts[guard].answer for guard in _with(Action.REMOVE, verdicts)}, moves)
    verdicts |= {guard: Verdict(Action.KEEP, reason) for guard, reason in stuck.items()}

    spent = [shim for shim in stored.shims if _is_spent(project, shim, oldest, verdicts)]
    files: dict[str, bytes | None] = {
        path: content for path, content in plugin.files.items() if content != project.plugin.files[path]
    }
    code = list(files)
    if spent:
        files[stored.path] = stored.minus(spent).content
    shown = diff(root, files) if project.settings.dry_run else ""
    if not project.settings.dry_run:
        for path, content in files.items():
            replace_file(root / path, content, (root / path).with_suffix(".main2main"))
        command = project.settings.format_with
        if command and code and (ran := format_files(command, root, code)).status:
            raise BadInput(f"the shims are pruned, but --format-with failed ({ran})")

    def records(action: Action) -> list[Record]:
        return [
            Record(guard.source.path, guard.node.lineno, f"`{guard.code}`: {verdicts[guard].reason}")
            for guard in _with(action, verdicts)
        ]

    removed, moved, kept = map(records, Action)
    for shim in stored.shims:
        if not any(guard.serves(shim) for guard in verdicts):
            verb = "no guard to remove, only the entry of" if shim in spent else f"{title(oldest)} still needs"
            (removed if shim in spent else kept).append(Record(shim.file, 1, f"{verb} the shim for {shim.symbol}"))
    return Pruned(tuple(sorted(removed)), tuple(sorted(moved)), tuple(sorted(kept)), shown)


def _with(action: Action, verdicts: Mapping[Guard, Verdict]) -> list[Guard]:
    return [guard for guard, verdict in verdicts.items() if verdict.action is action]


def _later(project: Project, oldest: Revision) -> list[Revision]:
    """The pin, and the release unless that is the one being dropped."""
    main = project.pin.revision if project.pin else project.target
    release = project.release
    return [main, release] if release and contains(project.upstream, release, oldest.id) else [main]


def _is_spent(project: Project, shim: Shim, oldest: Revision, verdicts: Mapping[Guard, Verdict]) -> bool:
    """Where its guards do not settle it (it has none, or shares a function with another shim), its cause does."""
    gone = {verdict.action is Action.REMOVE for guard, verdict in verdicts.items() if guard.serves(shim)}
    return gone.pop() if len(gone) == 1 else contains(project.upstream, oldest, shim.upstream_commit)
