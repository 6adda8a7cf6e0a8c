"""SARIF 2.1.0, for code scanning and editors."""

import importlib.metadata
import json
from collections.abc import Sequence
from urllib.parse import quote

from main2main.findings import Severity
from main2main.report import Basis
from main2main.report.remarks import Remark, RemarkFormat

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {Severity.BREAK: "error", Severity.DRIFT: "warning", Severity.NOTE: "note"}
# SARIF reads [text](target) in a message as a link, and {0} as a placeholder.
_IN_MESSAGE = str.maketrans({"[": r"\[", "]": r"\]", "{": "{{", "}": "}}"})


class Sarif(RemarkFormat):
    def render(self, remarks: Sequence[Remark], summary: str, basis: Basis) -> str:
        rules = [
            {"id": rule, "shortDescription": {"text": rule.replace("-", " ").capitalize()}}
            for rule in sorted({remark.rule for remark in remarks})
        ]
        run = {
            "tool": {
                "driver": {"name": "main2main", "version": importlib.metadata.version("vllm-graft"), "rules": rules}
            },
            "results": [_result(remark, basis.folder) for remark in remarks],
            "properties": {"summary": summary, "pin": basis.pin, "release": basis.release and basis.release.id},
        }
        return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)


def _result(remark: Remark, folder: str) -> dict[str, object]:
    place = {"artifactLocation": {"uri": quote(folder + remark.file)}, "region": {"startLine": remark.line}}
    return {
        "ruleId": remark.rule,
        "level": _LEVELS[remark.severity],
        "message": {"text": remark.text.translate(_IN_MESSAGE)},
        "locations": [{"physicalLocation": place}],
        "suppressions": [] if remark.accepted is None else [{"kind": "inSource", "justification": remark.accepted}],
    }


FORMAT = Sarif()
