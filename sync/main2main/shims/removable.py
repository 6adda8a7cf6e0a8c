"""The notes of `audit` on guards and shims that can go."""

from collections.abc import Sequence

from main2main.findings import Finding, Kind, Role, Severity, Site, Span
from main2main.memo import Memo, digest
from main2main.outcome import Shim
from main2main.project import Project
from main2main.shims import ledger
from main2main.shims.guards import find_guards, scope_name
from main2main.shims.reader import Reader
from main2main.shims.verdicts import Action, Judge, title
from main2main.upstream import Revision


def notes(project: Project, revision: Revision) -> list[Finding]:
    oldest, shims, memo = project.release or revision, ledger.load(project).shims, Memo()
    files = project.plugin.files
    key = digest(repr(("removable", oldest, revision, shims, list(files))), *files.values())
    found: list[Finding] | None = memo.get(key)
    if found is None:
        memo.put(key, found := _notes(project, shims, oldest, revision))
    return found


def _notes(project: Project, shims: Sequence[Shim], oldest: Revision, revision: Revision) -> list[Finding]:
    verdicts = Judge(project, shims, oldest, [revision]).verdicts(find_guards(Reader.of(project, oldest), shims))
    found = []
    for guard, verdict in verdicts.items():
        if verdict.action is Action.REMOVE:
            source, node = guard.source, guard.node
            span = Span(node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0)
            site = Site(source.path, node.lineno, span, Role.OTHER, scope_name(source, node))
            symbol = next((shim.symbol for shim in shims if guard.serves(shim)), guard.code)
            message = f"The guard `{guard.code}` can go: {verdict.reason}."
            advice = f"Run `main2main shims prune --oldest {title(oldest)}`."
            found.append(Finding(site, Kind.REMOVABLE, Severity.NOTE, symbol, message, advice))
    return found
