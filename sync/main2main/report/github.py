"""Workflow commands, which GitHub Actions shows as annotations on the plugin's lines."""

from collections.abc import Sequence

from main2main.findings import Severity
from main2main.report import Basis, inert, wording
from main2main.report.remarks import Remark, RemarkFormat

_LEVELS = {Severity.BREAK: "error", Severity.DRIFT: "warning", Severity.NOTE: "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


class Annotations(RemarkFormat):
    def render(self, remarks: Sequence[Remark], summary: str, basis: Basis) -> str:
        lines = [_annotation(remark, basis.folder) for remark in remarks if remark.accepted is None]
        return "\n".join([*lines, f"::notice title=main2main::{_message(f'{summary} {wording.footing(basis)}')}"])


def _annotation(remark: Remark, folder: str) -> str:
    file = inert.printable(folder + remark.file).translate(_IN_PROPERTY)
    return f"::{_LEVELS[remark.severity]} file={file},line={remark.line},title={remark.rule}::{_message(remark.text)}"


def _message(text: str) -> str:
    return inert.printable(text).translate(_IN_MESSAGE)


FORMAT = Annotations()
