"""A step before it is committed. It is only a value, so it can be tried, bettered or thrown away."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from main2main.findings import Finding
from main2main.outcome import Edit, Failure, OpenItem, Rewritten, Shim, Verified
from main2main.plugin import Plugin
from main2main.shims.ledger import Ledger
from main2main.upstream import Revision


@dataclass(frozen=True, slots=True)
class Draft:
    end: Revision
    plugin: Plugin
    ledger: Ledger
    changed: Mapping[str, bytes | None] = field(default_factory=dict)
    """The code and the pin. The ledger is not among them."""
    edits: tuple[Edit, ...] = ()
    shims: tuple[Shim, ...] = ()
    left: tuple[OpenItem, ...] = ()
    fixed: tuple[Finding, ...] = ()
    verified: Verified = Verified.NOT_RUN
    failure: Failure | None = None

    @property
    def breaks(self) -> list[Finding]:
        """At the step's end, which is where verification runs."""
        return [item.finding for item in self.left if item.finding.is_open_break and not item.finding.on_release]

    def news(self, read: Callable[[str], bytes | None]) -> dict[str, bytes | None]:
        """What has to be written."""
        files = {**self.changed, self.ledger.path: self.ledger.content}
        return {path: content for path, content in files.items() if content != read(path)}

    def rewritten(self, end: Revision, done: Rewritten, ledger: Ledger) -> Draft:
        """The draft of the step after this one."""
        return Draft(end, self.plugin, ledger.plus(done.shims), {}, done.edits, done.shims).with_files(done.files)

    def with_files(self, files: Mapping[str, bytes | None]) -> Draft:
        code = {path: content for path, content in files.items() if path.endswith(".py") and not path.startswith("../")}
        present = {path: content for path, content in {**self.plugin.files, **code}.items() if content is not None}
        return replace(self, plugin=replace(self.plugin, files=present), changed={**self.changed, **files})
