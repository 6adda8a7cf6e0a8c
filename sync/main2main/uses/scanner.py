"""Reads one file of the plugin, and lists its uses."""

import ast
import importlib.util
import re
import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from main2main.findings import Role
from main2main.index import limits, terms
from main2main.index.conditions import UNDECIDED, Condition, Guard, negated
from main2main.index.expressions import either
from main2main.index.reader import Binding, Def, Reader
from main2main.index.snapshot import term_of
from main2main.index.terms import UNKNOWN, Term, step
from main2main.upstream import PACKAGE
from main2main.uses import records
from main2main.uses.awaits import awaited_calls
from main2main.uses.patches import PATCHING, patch_in, path_term
from main2main.uses.records import Access, Call, FileUses, Indexing, Location, Patch, Reference, Registration, Use

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)
_MAY_AWAIT = re.compile(rb"await\b|async (for|with)|asyncio|uvloop|run_until_complete")
_CHILDREN: dict[type, tuple[str, ...]] = {
    kind: tuple(name for name in kind._fields if name not in ("ctx", "op", "ops", "conversion", "str"))
    for kind in ast.expr.__subclasses__()
}


def scan(path: str, data: bytes, package: str) -> FileUses:
    """`path` starts in the folder that imports start in."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(importlib.util.decode_source(data))
        module = term_of(path)
        found = _Found(
            (PACKAGE, f"{package}.", f"{package}/", module, "?", terms.OPERATORS), bool(_MAY_AWAIT.search(data))
        )
        _Scanner(found, module, path.rpartition("/")[0], module, {}).read(tree.body)
    except SyntaxError as error:
        return FileUses([], error=(error.lineno or 1, error.msg))
    except ValueError as error:
        return FileUses([], error=(1, str(error)))
    except RecursionError, MemoryError:
        return FileUses([], error=(1, "it is nested too deeply"))
    uses = [each for kind in found.uses.values() for each in kind.items()]
    return FileUses(uses, frozenset(found.words), frozenset(found.fields), frozenset(found.read))


@dataclass(frozen=True)
class _Found:
    relevant: tuple[str, ...]
    """How the terms start that may lead upstream."""
    may_await: bool
    uses: dict[type, dict[Use, list[Location]]] = field(default_factory=lambda: defaultdict(dict))
    words: set[str] = field(default_factory=set)
    fields: set[str] = field(default_factory=set)
    read: set[str] = field(default_factory=set)

    def is_relevant(self, term: Term) -> bool:
        """What is taken out of another library's value may be anything."""
        return term.startswith(self.relevant) or ".?" in term


class _Scanner(Reader):
    """One for each module, class and function."""

    def __init__(self, found: _Found, *context: Any, guard: Guard = ()) -> None:
        super().__init__(*context)
        self.found = found
        self.guard = guard
        self.label = self.scope.partition(".")[2].replace(f".{terms.LOCALS}", "")
        self.is_module = self.scope == self.module
        self.keys: dict[str, tuple[tuple[str, ...], bool]] = {}
        """For local dictionaries: the keys that they surely have, and whether those are all."""
        self.discarded: ast.expr | None = None
        self.decorated = UNKNOWN
        self.applied_when: list[Guard] = []
        self.followed: tuple[ast.expr | None, str] = None, ""
        self.unpacked: tuple[ast.expr | None, int] = None, 0
        self.awaited: dict[ast.Call, bool | None] = {}

    def record(self, use: Use, node: Any, label: str = "") -> None:
        if self.found.is_relevant(use.term):
            location = node.lineno, node.col_offset, node.end_lineno, node.end_col_offset, label or self.label
            self.found.uses[type(use)].setdefault(use, []).append(location)

    def assume(self, condition: Condition) -> None:
        super().assume(condition)
        if len(self.guard) > limits.TESTS:
            raise ValueError(f"a line lies behind more than {limits.TESTS} tests")

    def read(self, body: list[ast.stmt], visible: Mapping[str, Term] | None = None) -> None:
        """Definitions come last: when they run, the rest of their scope has."""
        self.awaited = awaited_calls(body) if self.found.may_await else {}
        self.block(body)
        names = self.visible if visible is None and self.definitions else visible or {}
        for node, guard in self.definitions:
            term = step(self.scope, node.name)
            context = self.found, self.module, self.package
            if isinstance(node, ast.ClassDef):
                inner = _Scanner(*context, term, names, term, guard=guard)
                self.record(records.Subclass(term, guard), node, inner.label)
                inner.read(node.body, names)
                self.found.fields.update(inner.bindings)
            else:
                inner = _Scanner(*context, step(term, terms.LOCALS), names, self.owner, guard=guard)
                self.record(records.Def(term, guard, self.owner if visible is not None else UNKNOWN), node, inner.label)
                inner.enter(node)
                inner.read(node.body)

    # Statements

    def look(self, node: ast.expr | None) -> None:
        if node is not None:
            self.value(node)

    def statement(self, node: ast.stmt) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.value(child)

    def on_Expr(self, node: ast.Expr) -> None:
        self.discarded = node.value
        super().on_Expr(node)

    def on_Return(self, node: ast.Return) -> None:
        match node.value:
            case ast.Call(ast.Attribute(ast.Call(ast.Name("super")), name)) if self.label.endswith(f".{name}"):
                self.discarded = node.value  # Whatever the base returns, so does its override.
        self.look(node.value)

    def on_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias, term in self.imports(node):
            self.record(Reference(term.removesuffix(".*"), self.guard, Role.IMPORT), alias)
        super().on_Import(node)

    def on_FunctionDef(self, node: Def | ast.ClassDef) -> None:
        self.decorated, self.applied_when = step(self.scope, node.name), []
        for decorator in node.decorator_list:
            self.value(decorator)
        self.decorated = UNKNOWN
        for evaluated in node.bases if isinstance(node, ast.ClassDef) else node.args.defaults + node.args.kw_defaults:
            self.look(evaluated)
        self.as_classes(getattr(node, "bases", []))
        outer = self.guard
        if len(self.applied_when) == 1:  # The function of a patch runs only where the patch applies.
            self.guard = self.applied_when[0]
        super().on_FunctionDef(node)
        self.guard = outer

    def as_classes(self, nodes: list[ast.expr]) -> None:
        for node in nodes:
            if terms.is_upstream(term := self.plain().value(node)):
                self.record(records.AsClass(term, self.guard), node)

    def on_Assign(self, node: ast.Assign) -> None:
        self.unpacked = node.value, len(getattr(node.targets[0], "elts", ()))
        super().on_Assign(node)
        self.remember_keys(node.targets[0], node.value)

    def on_AnnAssign(self, node: ast.AnnAssign) -> None:
        super().on_AnnAssign(node)
        self.remember_keys(node.target, node.value)

    def remember_keys(self, target: ast.expr, value: ast.expr | None) -> None:
        if (
            isinstance(target, ast.Name)
            and isinstance(value, ast.Dict | ast.Call)
            and len(self.bindings[target.id]) == 1
        ):
            self.keys[target.id] = self.keys_of(value)

    def keys_of(self, mapping: ast.expr) -> tuple[tuple[str, ...], bool]:
        match mapping:
            case ast.Name(name):
                return self.keys.get(name, ((), False))
            case ast.Dict(keys):
                names = tuple(str(key.value) for key in keys if isinstance(key, ast.Constant))
                return names, len(names) == len(keys)
            case ast.Call(ast.Name("dict"), [], keywords):
                names = tuple(keyword.arg for keyword in keywords if keyword.arg)
                return names, len(names) == len(keywords)
        return (), False

    def bind(self, target: Any, values: list[Term], truth: Condition = UNDECIDED, *, declared: bool = False) -> None:
        if isinstance(target, ast.Attribute):
            self.followed = target.value, target.attr
            owner = self.value(target.value)
            term = step(owner or "?", target.attr)
            self.names.forget(term)
            if terms.is_static(owner):
                self.record(Patch(term, self.guard, Role.ATTRIBUTE, values[0] if values else UNKNOWN), target)
            else:
                self.record(Access(term, self.guard, True), target)
        elif isinstance(target, ast.Name) and self.scope == self.owner:
            self.record(records.Declaration(step(self.owner, target.id), self.guard), target)
        elif isinstance(target, ast.Tuple | ast.List) and len(values) == 1:
            stars = sum(isinstance(each, ast.Starred) for each in target.elts)
            self.record(records.Unpacking(values[0], self.guard, len(target.elts) - stars, bool(stars)), target)
        elif isinstance(target, ast.Subscript):
            table, key = self.value(target.value), self.value(target.slice)
            if terms.is_static(table) and terms.is_static(key):
                self.record(Registration(table, self.guard, key), target)
            if isinstance(target.value, ast.Name) and target.value.id in self.keys:
                known, complete = self.keys[target.value.id]
                added = (str(target.slice.value),) if isinstance(target.slice, ast.Constant) and not self.depth else ()
                self.keys[target.value.id] = known + added, complete and bool(added)
        super().bind(target, values, truth, declared=declared)

    def bind_name(self, name: str, binding: Binding) -> None:
        super().bind_name(name, binding)
        self.keys.pop(name, None)
        if self.is_module and not binding.imported:
            # Functions may rebind it, and other modules import it: leave it to the index, which sees all bindings.
            self.names[name] = step(self.module, name)

    # Expressions

    def constant(self, node: ast.Constant) -> Term:
        if isinstance(text := node.value, str):
            if text.isidentifier():
                self.found.words.add(text)
            elif text.startswith(self.found.relevant) and (term := path_term(text)):
                self.record(Reference(term, self.guard, Role.STRING, certain=False), node)
        return super().constant(node)

    def attribute(self, node: ast.Attribute) -> Term:
        then = self.followed[1] if self.followed[0] is node else ""
        self.followed = node.value, node.attr
        term = step(self.value(node.value) or "?", node.attr)
        if terms.SUPER not in term:
            self.found.read.add(node.attr)
        self.record(Access(term, self.guard, False, then, not isinstance(node.ctx, ast.Load)), node)
        return self.names.get(term, term)

    def subscript(self, node: ast.Subscript) -> Term:
        self.followed = node.value, terms.ITEM
        term = super().subscript(node)
        self.value(node.slice)
        if isinstance(node.value, ast.Attribute) and not isinstance(node.slice, ast.Slice | ast.Tuple):
            self.record(Indexing(term.rpartition(".[")[0], self.guard), node.value)
        return term

    def call(self, node: ast.Call) -> Term:
        self.followed = node.func, terms.CALL
        callee = self.value(node.func)
        plain = self.plain().value
        named = self.named_by_string(node, callee, plain)
        for argument in node.args:
            if argument is not named:
                self.value(argument)
        for keyword in node.keywords:
            if not (named and keyword.arg == "by" and isinstance(keyword.value, ast.Constant)):  # The patch has it.
                self.value(keyword.value)
        if callee == "functools.partial" and node.args:
            self.awaited[node] = None
            self.record_call(node, plain(node.args[0]), node.args[1:], complete=False)
        elif callee in ("builtins.isinstance", "builtins.issubclass"):
            self.as_classes([each for kinds in node.args[1:] for each in getattr(kinds, "elts", [kinds])])
        elif callee == "dataclasses.replace" and node.args:
            for keyword in node.keywords:
                self.record(Access(terms.spelt(plain(node.args[0]), keyword.arg or ""), self.guard, False), keyword)
        elif self.found.is_relevant(callee):
            self.record_call(node, callee, node.args, complete=True)
        if isinstance(node.func, ast.Attribute) and isinstance(node.func.value, ast.Name):
            self.keys.pop(node.func.value.id, None)  # `update`, `pop` and the like.
        return self.result(node, callee, plain)

    def named_by_string(self, node: ast.Call, callee: Term, plain: Any) -> ast.expr | None:
        """Record what the call reaches through a string, and return that string."""
        verb = terms.leaf(callee)
        if verb in PATCHING and (found := patch_in(node, callee, self.guard, plain, self.condition, self.decorated)):
            self.record(*found)
            if self.decorated and found[0].replacement == self.decorated:
                self.applied_when.append(found[0].guard)
            return found[1]
        if verb in ("import_module", "getattr", "find_spec", "has"):
            match verb, node.args:
                case "import_module", [ast.Constant(str(module)) as name] if path_term(module):
                    self.record(Reference(terms.of_module(module), self.guard, Role.STRING), name)
                    return name
                case "getattr", [owner, ast.Constant(str(attribute)) as name] if terms.is_static(plain(owner)):
                    self.record(Reference(terms.spelt(plain(owner), attribute), self.guard, Role.STRING), name)
                case "find_spec" | "has", [probed, *_]:
                    return probed
        return None

    def record_call(self, node: ast.Call, callee: Term, arguments: list[ast.expr], *, complete: bool) -> None:
        positional: list[str] = []
        for argument in arguments:
            if isinstance(argument, ast.Starred):
                complete = False
                break
            positional.append(getattr(argument, "id", None) or getattr(argument, "attr", ""))
        keywords: tuple[str, ...] = ()
        for keyword in node.keywords:
            names, all_known = ((keyword.arg,), True) if keyword.arg else self.keys_of(keyword.value)
            keywords, complete = keywords + names, complete and all_known
        used, unpacked = node is not self.discarded, self.unpacked[1] if self.unpacked[0] is node else 0
        awaited = self.awaited.get(node, False)
        self.record(Call(callee, self.guard, tuple(positional), keywords, complete, used, unpacked, awaited), node)

    def other(self, node: ast.expr) -> Term:
        if isinstance(node, ast.IfExp):
            return self.conditional(node)
        if isinstance(node, ast.BoolOp):
            self.short_circuit(node)
        elif isinstance(node, (*_COMPREHENSIONS, ast.Lambda)):
            with self.names.branch():
                self.nested(node)
        elif isinstance(node, ast.NamedExpr):
            self.bind(node.target, [self.value(node.value)])
        elif isinstance(node, ast.Await):
            return self.value(node.value)
        else:
            for name in _CHILDREN[type(node)]:
                child = getattr(node, name)
                for each in child if isinstance(child, list) else (child,):
                    if each is not None:
                        self.value(each)
        return self.display(node)

    def conditional(self, node: ast.IfExp) -> Term:
        condition = self.condition(node.test)
        self.value(node.test)
        with self.under(condition):
            first = self.value(node.body)
        with self.under(negated(condition)):
            second = self.value(node.orelse)
        return either(first, second) if condition is UNDECIDED else UNKNOWN

    def short_circuit(self, node: ast.BoolOp) -> None:
        outer = self.guard
        for operand in node.values[:-1]:
            self.value(operand)
            condition = self.condition(operand)
            self.assume(condition if isinstance(node.op, ast.And) else negated(condition))
        self.value(node.values[-1])
        self.guard = outer

    def nested(self, node: Any) -> None:
        outer = self.bindings, self.guard
        self.bindings = {}
        if isinstance(node, ast.Lambda):
            for name in (each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)):
                self.names[name] = f"?{name}"
        for generator in getattr(node, "generators", ()):
            is_module, self.is_module = self.is_module, False
            self.iterate(generator.target, generator.iter)
            self.is_module = is_module
            for test in generator.ifs:
                self.value(test)
                self.assume(self.condition(test))
        for part in ("body", "elt", "key", "value"):
            self.look(getattr(node, part, None))
        self.bindings, self.guard = outer
