"""Recognises calls that patch: `setattr`, `mock.patch`, pytest's `monkeypatch` and `graft` declarations."""

import ast
import re
from collections.abc import Callable

from main2main.findings import Role
from main2main.index import terms
from main2main.index.conditions import UNDECIDED, Condition, Guard, in_versions
from main2main.index.terms import UNKNOWN, Term, step
from main2main.upstream import PACKAGE
from main2main.uses.records import Patch, Style

PATCHING = {"setattr", "patch", "object", "replace", "wrap", "edit"}
_PATH = re.compile(r"\w+(\.\w+)*(:\w+(\.\w+)*)?")
_GRAFT = {"replace": Style.REPLACE, "wrap": Style.WRAP, "edit": Style.EDIT}


def path_term(text: str) -> Term:
    """Of `a.b.c`, where it is left open which part is the module, or of `a.b:c`."""
    if not _PATH.fullmatch(text):
        return UNKNOWN
    module, colon, name = text.partition(":")
    return step(terms.of_module(module), name) if colon else text


def patch_in(
    call: ast.Call,
    callee: Term,
    guard: Guard,
    value: Callable[[ast.expr], Term],
    condition: Callable[[ast.expr], Condition],
    decorated: Term,
) -> tuple[Patch, ast.expr] | None:
    """The patch, and the string that names its target."""
    verb, options = terms.leaf(callee), {keyword.arg: keyword.value for keyword in call.keywords}
    if verb in _GRAFT:
        return _declaration(call, _GRAFT[verb], guard, condition, decorated)
    if verb == "object" and not callee.endswith("patch.object"):
        return None
    is_mock = callee != "builtins.setattr"
    style, strict = Style.MOCK if is_mock else Style.REPLACE, is_mock and not {"create", "raising"} & options.keys()
    match call.args:
        case [ast.Constant(str(path)) as name, *_] if is_mock and path_term(path):
            return Patch(path_term(path), guard, Role.STRING, UNKNOWN, style, strict), name
        case [owner, ast.Constant(str(attribute)) as name, *rest] if terms.is_static(target := value(owner)):
            replacement = value(rest[0]) if rest and not is_mock else UNKNOWN
            return Patch(terms.spelt(target, attribute), guard, Role.STRING, replacement, style, strict), name
    return None


def _declaration(
    call: ast.Call, style: Style, guard: Guard, condition: Callable[[ast.expr], Condition], decorated: Term
) -> tuple[Patch, ast.expr] | None:
    options = {keyword.arg: keyword.value for keyword in call.keywords}
    target = _text(call.args[0]) if call.args else ""
    if "why" not in options or ":" not in target or not path_term(target):
        return None
    versions = _versions(options.get("versions"))
    when = options.get("when")
    conditions = (in_versions(versions) if versions else UNDECIDED, condition(getattr(when, "body", when or call)))
    patch = Patch(
        path_term(target),
        guard + tuple(each for each in conditions if each != UNDECIDED),
        Role.STRING,
        path_term(_text(options.get("by"))) or decorated,
        style,
        must_exist=True,
        edited=_text(options.get("old")),
        versions=versions,
    )
    return patch, call.args[0]


def _versions(node: ast.expr | None) -> str:
    if isinstance(node, ast.Dict):
        node = dict(zip(map(_text, node.keys), node.values, strict=True)).get(PACKAGE)
    return _text(node)


def _text(node: ast.expr | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
