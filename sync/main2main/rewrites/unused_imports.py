"""Which imports the plugin could do without."""

import ast
import re
from collections.abc import Iterable

from main2main.rewrites.job import Job
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.names import bound_name, dotted
from main2main.rewrites.text.source import Source, Splice
from main2main.upstream import PACKAGE

_WORD = re.compile(r"\w+")
_PATH = re.compile(r"[\w.:]+")


def newly_unused(job: Job, before: Source, after: Source, splices: Iterable[Splice]) -> set[ast.alias]:
    """The imports whose last use the splices took away."""
    lost = {
        word
        for splice in splices
        for word in set(_WORD.findall(before.text[splice.start : splice.end])) - set(_WORD.findall(splice.text))
    }
    lost &= {bound_name(alias) for alias in before.aliases}
    if not lost:
        return set()
    lost &= {node.id for node in before.all(ast.Name)} - {node.id for node in after.all(ast.Name)}
    names = {name for name in lost if not is_offered(job, after, name)}
    return {each for each in after.aliases if bound_name(each) in names and after.owns_lines(after.statement(each))}


def is_offered(job: Job, source: Source, name: str) -> bool:
    """Whether something other than a plain use may rely on a module's name: another file, or a string."""
    target, module = f"{source.module}.{name}", source.module.rpartition(".")[2]
    if source.path.endswith("__init__.py") or _in_strings(source, name):
        return True
    for other in job.mentioning(name, module):
        imports = [Import.of(other, alias) for alias in other.aliases]
        spellings = {each.spelling for each in imports if each.target == source.module}
        if (
            any(each.target in (target, f"{source.module}.*") for each in imports)
            or any(node.attr == name and dotted(node.value) in spellings for node in other.all(ast.Attribute))
            or any(_is_path_to(name, node.value) for node in other.all(ast.Constant))
        ):
            return True
    return False


def _is_path_to(name: str, value: object) -> bool:
    """A mock's target, or a piece of one: tests often build it from a constant that holds the module's path."""
    is_path = isinstance(value, str) and _PATH.fullmatch(value) and not value.startswith(f"{PACKAGE}.")
    return bool(is_path) and name in _WORD.findall(str(value))


def _in_strings(source: Source, name: str) -> bool:
    """In `__all__`, or in an annotation. Prose does not count."""
    pattern = re.compile(rf"(.*[\[|,] ?)?{name}( ?[\[\]|,.].*)?")
    return any(isinstance(node.value, str) and pattern.fullmatch(node.value) for node in source.all(ast.Constant))
