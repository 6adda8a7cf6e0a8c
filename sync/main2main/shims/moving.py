"""Moves exact guards to another release, as maintainers do at each upgrade."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from packaging.version import Version

from main2main.rewrites.text.names import last_name
from main2main.rewrites.text.source import Source, Splice
from main2main.shims.guards import Guard


def retargeting(guards: Iterable[Guard], version: str) -> dict[Source, set[Splice]]:
    """Makes exact guards name another release, and the comments on their code too. Every line keeps its number."""
    splices: dict[Source, set[Splice]] = defaultdict(set)
    for guard in guards:
        source, literal = guard.source, guard.literal
        assert literal
        if isinstance(literal, ast.Tuple):
            splices[source].add(source.replacing(literal, str(Version(version).release)))
        else:
            splices[source].add(source.replacing(literal, re.sub(r"\d[\w.]*", version, source.code(literal), count=1)))
        start = source.comments_above(source.line_start(source.start(guard.statement)))
        mention = re.compile(rf"^[ \t]*#.*?(?<![\d.])({re.escape(str(guard.version))})(?!\.?\w)", re.MULTILINE)
        found = mention.finditer(source.text, start, source.end(guard.statement))
        splices[source].update(Splice(*each.span(1), version) for each in found)
        for test, constant in _mocked(guard):
            splices[test].add(test.replacing(constant, test.code(constant).replace(str(guard.version), version)))
    return splices


def _mocked(guard: Guard) -> Iterator[tuple[Source, ast.Constant]]:
    """The version in a test's `setattr(module, "vllm_version_is", lambda version: version == "0.1.0")`."""
    name = last_name(guard.node.func) if isinstance(guard.node, ast.Call) else None
    for test in guard.job.mentioning(f"{name}", f"{guard.version}", guard.source.module.rpartition(".")[2]):
        for call in test.all(ast.Call):
            if any(isinstance(each, ast.Constant) and str(each.value).rpartition(".")[2] == name for each in call.args):
                constants = (each for each in ast.walk(call) if isinstance(each, ast.Constant))
                yield from ((test, each) for each in constants if each.value == str(guard.version))
