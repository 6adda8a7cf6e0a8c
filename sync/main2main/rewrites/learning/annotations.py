"""What upstream declares about a value, and whether a value of the old type is still one of the new."""

import ast
import re

from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.learning.commit import Commit
from main2main.rewrites.text.names import last_name

_SAY_NOTHING = {"None", "Optional", "Union"}
_LISTS = re.compile(r"\b(List|Sequence|Iterable)\b")


def holds_alike(commit: Commit, old: str | None, new: str | None) -> bool:
    """A type may be widened or respelt, and a class may get a new name. One that is not declared may be any."""
    if old is None or new is None:
        return True
    was, now = (_classes(each) for each in (old, new))
    renamed = {name for name in was - now if _is_renamed(commit, name, now)}
    return was - renamed <= now and _depth(old) <= _depth(new) <= _depth(old) + ("|" in new)


def _is_renamed(commit: Commit, name: str, candidates: set[str]) -> bool:
    """If another class starts on the very line where this one did, that is the only one that it can have become."""
    heirs = re.findall(rf"\n-class {name}\b.*(?:\n\+class (\w+))?", commit.patch)
    return any(not each or each in candidates for each in heirs)


def _classes(annotation: str) -> set[str]:
    return set(re.findall(r"\w+\b(?!\.)", _LISTS.sub("list", annotation))) - _SAY_NOTHING


def _depth(annotation: str) -> int:
    return len(re.findall(r"(?<!Optional)(?<!Union)\[", annotation))


def declared(cls: ast.AST, attribute: str) -> str | None:
    """Its own annotation, or that of the parameter which is stored in it."""
    for node in ast.walk(cls):
        if isinstance(node, ast.AnnAssign) and last_name(node.target) == attribute:
            return plain(node.annotation)
    for method in (each for each in ast.walk(cls) if isinstance(each, ast.FunctionDef)):
        statements = set(map(plain, method.body))
        for each in (*method.args.args, *method.args.kwonlyargs):
            if each.annotation and f"self.{attribute} = {each.arg}" in statements:
                return plain(each.annotation)
    return None


def results(annotation: str) -> list[str]:
    """The parts of a tuple of fixed length, or else the one type."""
    match ast.parse(annotation, mode="eval").body:
        case ast.Subscript(ast.Name("tuple" | "Tuple"), ast.Tuple(parts)) if plain(parts[-1]) != "...":
            return list(map(plain, parts))
    return [annotation]
