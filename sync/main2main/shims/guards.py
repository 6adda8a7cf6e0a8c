"""Finds the places where the plugin asks which upstream it runs on, and the code that hangs on each answer."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from packaging.version import InvalidVersion, Version

from main2main.outcome import Shim
from main2main.rewrites.job import Job
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.names import bindings, bound_name, last_name, names_in, scope_of, uses
from main2main.rewrites.text.source import Function, Source
from main2main.upstream import PACKAGE

_MAY_ASK = re.compile(
    rb"vllm\w*version|version\w*vllm|__version|version\(.vllm"
    rb"|find_spec|\)\.parameters\b(?!\()|_fields__|\._fields|\bhas\(|ImportError|ModuleNotFoundError"
)
_UPSTREAM_IMPORT = re.compile(rb"(?:from|import) vllm\b[^(\n]*(?:\([^)]*)?")
_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError"}


@dataclass(frozen=True, eq=False)
class Guard:
    job: Job
    source: Source
    node: ast.Call | ast.Compare | ast.Try
    """One test, without the `not`, `and` and `or` around it. A `try` is true if its imports work."""

    @property
    def code(self) -> str:
        if isinstance(self.node, ast.Try):
            return f"try: {ast.unparse(self.node.body[0])}"
        return " ".join(self.source.code(self.node).split())

    @cached_property
    def statement(self) -> ast.stmt:
        return self.source.statement(self.node)

    @cached_property
    def literal(self) -> ast.Constant | ast.Tuple | None:
        """The version that it names."""
        if isinstance(self.node, ast.Try):
            return None
        literals = (each for each in ast.walk(self.node) if isinstance(each, ast.Constant | ast.Tuple))
        return next((each for each in literals if _version(each)), None)

    @cached_property
    def version(self) -> Version | None:
        return _version(self.literal) if self.literal else None

    @cached_property
    def dependents(self) -> list[tuple[Source, ast.stmt]]:
        """Its own statement and, if that keeps the answer in a variable, those that read it."""
        found = [(self.source, self.statement)]
        if name := assigned_name(self.statement):
            found += [(source, source.statement(use)) for source, use in readers(self.job, self.source, name)]
        return found

    def lines(self) -> Iterator[tuple[str, range]]:
        """Where the answer matters. After an early exit, that is the rest of the block too."""
        for source, statement in self.dependents:
            exits = isinstance(statement, ast.If) and isinstance(
                statement.body[-1], ast.Return | ast.Raise | ast.Continue
            )
            last = source.block(statement)[-1] if exits else statement
            yield source.path, range(statement.lineno, (last.end_lineno or 0) + 1)

    @cached_property
    def one_sided(self) -> set[tuple[ast.AST | None, str]]:
        """The names that exist under only one of its answers, each with its scope."""
        match self.statement:
            case ast.If(body=first, orelse=second) | ast.Try(body=first, handlers=[ast.ExceptHandler(body=second)]):
                names = bindings(ast.Module(first, [])).keys() ^ bindings(ast.Module(second, [])).keys()
                inside = set(ast.walk(self.statement))
                scopes = {(scope_of(self.source, name, self.statement), name) for name in names}
                return {(scope, name) for scope, name in scopes if scope and inside.issuperset(bindings(scope)[name])}
        return set()

    def leans_on(self, other: Guard) -> bool:
        """Whether its code uses a name that only one answer of the other guard provides."""
        return self.source is other.source and any(
            (scope_of(self.source, use.id, use), use.id) in other.one_sided
            for use in (names_in(self.statement) if other.one_sided else ())
        )

    def serves(self, shim: Shim) -> bool:
        """By the names in its code. A shim's line and scope change with later steps."""
        *_, owner, leaf = "", *shim.symbol.split(".")
        return shim.file == self.source.path and (leaf in self._words or (leaf == "__init__" and owner in self._words))

    @cached_property
    def _words(self) -> set[str]:
        return {word for source, statement in self.dependents for word in re.findall(r"\w+", source.code(statement))}


def find_guards(job: Job, shims: Sequence[Shim]) -> list[Guard]:
    """Whatever has the shape of a guard. Only the analysis can tell whether it is about upstream."""
    recorded = {shim.file for shim in shims}
    paths = [path for path, content in job.plugin.files.items() if path in recorded or _may_ask(content)]
    found = []
    for path in paths:
        try:
            source = job.source(path)
        except SyntaxError, ValueError:
            continue
        nodes = [node for node in ast.walk(source.tree) if isinstance(node, ast.Call | ast.Compare | ast.Try)]
        tests = {node for node in nodes if _is_test(source, node) and not _is_asserted(source, node)}
        outermost = [node for node in tests if not (isinstance(node, ast.Call) and source.parent(node) in tests)]
        found += [Guard(job, source, node) for node in sorted(outermost, key=source.start)]
    return found


def _may_ask(content: bytes) -> bool:
    """Spares most files the parser. `hasattr` counts only for a name that comes from upstream."""
    subjects = set(re.findall(rb"hasattr\(\s*(\w+)", content))
    imported = b" ".join(_UPSTREAM_IMPORT.findall(content)) if subjects else b""
    return bool(_MAY_ASK.search(content) or subjects & set(re.findall(rb"\w+", imported)))


def _is_test(source: Source, node: ast.Call | ast.Compare | ast.Try) -> bool:
    match node:
        case ast.Try(body, [ast.ExceptHandler(ast.expr() as caught, _, _)], _, []):
            errors = {last_name(each) for each in (caught.elts if isinstance(caught, ast.Tuple) else [caught])}
            aliases = [alias for each in body if isinstance(each, ast.Import | ast.ImportFrom) for alias in each.names]
            imports = [Import.of(source, alias) for alias in aliases]
            plain = all(isinstance(each, ast.Import | ast.ImportFrom) or constant_of(each) for each in body)
            packages = {each.module.partition(".")[0] for each in imports if plain}
            return errors <= _IMPORT_ERRORS and packages == {PACKAGE}
        case ast.Call(function, [*_, ast.Constant(str(word))]):
            name = last_name(function) or ""
            return name in ("hasattr", "find_spec", "has") or (
                PACKAGE in name and _version(ast.Constant(word)) is not None
            )
        case ast.Call(function):
            return last_name(function) == "has"
        case ast.Compare(ast.Call(function), [ast.Is() | ast.IsNot()]):
            return last_name(function) == "find_spec"
        case ast.Compare(ast.Constant(str()), [ast.In() | ast.NotIn()], [ast.Attribute(attr=table)]):
            return table in ("parameters", "__dataclass_fields__", "_fields")
        case ast.Compare(left, [_], [right]):
            return "version" in ast.unparse(left).lower() and any(map(_version, ast.walk(right)))
    return False


def _is_asserted(source: Source, node: ast.AST) -> bool:
    """Then it does not choose between revisions, but says what the plugin relies on."""
    match source.statement(node):
        case ast.Assert():
            return True
        case ast.Expr(ast.Call(function)):
            return (last_name(function) or "").startswith("assert")
    return False


def _version(node: ast.AST) -> Version | None:
    match node:
        case ast.Constant(str(text)):
            pass
        case ast.Tuple(numbers):
            text = ".".join(map(ast.unparse, numbers))
        case _:
            return None
    try:
        return Version(text) if "." in text else None
    except InvalidVersion:
        return None


def assigned_name(statement: ast.AST) -> ast.Name | None:
    match statement:
        case ast.Assign([ast.Name() as name]) | ast.AnnAssign(ast.Name() as name, _, ast.expr()):
            return name
    return None


def constant_of(statement: ast.AST) -> ast.Constant | None:
    """The value in `NAME = True`, `False` or `None`."""
    value = getattr(statement, "value", None)
    is_flag = assigned_name(statement) and isinstance(value, ast.Constant) and isinstance(value.value, bool | None)
    return value if is_flag else None


def readers(job: Job, source: Source, binder: ast.Name | ast.alias) -> Iterator[tuple[Source, ast.Name]]:
    """The reads of a variable, also in the files that import it."""
    name = bound_name(binder) or ""
    scope = scope_of(source, name, binder)
    yield from ((source, use) for use in uses(source, name, scope) if isinstance(use.ctx, ast.Load))
    for other in job.mentioning(name) if scope is source.tree else ():
        for alias in other.aliases:
            if other is not source and is_import_of(other, alias, source, name):
                yield from readers(job, other, alias)


def is_import_of(other: Source, alias: ast.alias, source: Source, name: str) -> bool:
    wanted = Import.of(other, alias)
    return wanted.name == name and f".{source.module}".endswith(f".{wanted.module}")


def scope_name(source: Source, node: ast.AST) -> str:
    return ".".join(reversed([each.name for each in source.around(node) if isinstance(each, Function | ast.ClassDef)]))
