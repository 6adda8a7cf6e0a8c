"""Follows a block of statements: what each name is bound to, and under which guard."""

import ast
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

from main2main.index import terms
from main2main.index.conditions import (
    UNDECIDED,
    All,
    Condition,
    Fixed,
    Guard,
    Has,
    Not,
    Recogniser,
    Tried,
    may_be_probe,
    negated,
)
from main2main.index.expressions import Expressions, either
from main2main.index.terms import UNKNOWN, Term, step
from main2main.index.variables import Variables

Def = ast.FunctionDef | ast.AsyncFunctionDef

_CATCHES_IMPORTS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
_TESTS = (ast.Compare, ast.BoolOp, ast.UnaryOp)
_EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)


class Binding(NamedTuple):
    values: tuple[Term, ...] = ()
    guard: Guard = ()
    truth: Condition = UNDECIDED
    """What testing the name amounts to."""
    declared: bool = False
    """The values come from an annotation."""
    certain: bool = True
    """Not inside any branch or loop."""
    imported: bool = False


class Reader(Expressions):
    names: Variables

    def __init__(
        self, module: Term, package: Term, scope: Term, outer: Mapping[str, Term], owner: Term = UNKNOWN
    ) -> None:
        super().__init__(module, Variables(), owner, outer)
        self.package = package
        """Where relative imports start."""
        self.scope = scope
        """Definitions made here are named below this term."""
        self.guard: Guard = ()
        self.depth = 0
        self.bindings: dict[str, list[Binding]] = {}
        self.stores: dict[str, list[Binding]] = {}
        """The attributes assigned on `self`."""
        self.definitions: list[tuple[Def | ast.ClassDef, Guard]] = []
        self.flags: dict[str, Condition] = {}

    @property
    def visible(self) -> Mapping[str, Term]:
        """What a definition nested here sees."""
        return ChainMap(dict(self.names), cast(dict[str, Term], self.outer)) if self.outer else dict(self.names)

    def plain(self) -> Expressions:
        """Gives terms and does nothing else, so that it can look at an expression a second time."""
        return Expressions(self.module, self.names, self.owner, self.outer)

    def condition(self, test: ast.expr) -> Condition:
        return Recogniser(self.plain().value, self.flags).read(test)

    def enter(self, node: Def) -> None:
        """Bind a function's parameters."""
        arguments = node.args
        positional = [*arguments.posonlyargs, *arguments.args]
        for each in filter(None, [*positional, *arguments.kwonlyargs, arguments.vararg, arguments.kwarg]):
            starred = each is arguments.vararg or each is arguments.kwarg
            self.names[each.arg] = (not starred and self.declared(each.annotation)) or f"?{each.arg}"
        is_method = self.scope.rsplit(".", 2)[0] == self.owner
        for each in positional[:2]:
            if each.arg in ("self", "cls") and (is_method or each.annotation is None):
                host = self.owner if is_method else step(self.scope.rpartition(".")[0], terms.HOST)
                self.names[each.arg] = step(host, terms.CALL) if each.arg == "self" else host

    def block(self, statements: list[ast.stmt]) -> None:
        outer = self.guard
        for statement in statements:
            getattr(self, "on_" + type(statement).__name__, self.statement)(statement)
        self.guard = outer

    @contextmanager
    def under(self, condition: Condition) -> Iterator[None]:
        outer = self.guard
        self.assume(condition)
        self.depth += 1
        yield
        self.depth -= 1
        self.guard = outer

    def assume(self, condition: Condition) -> None:
        if condition is not UNDECIDED:
            self.guard += (condition,)

    def look(self, node: ast.expr | None) -> None:
        """An expression whose value nothing here needs."""

    def statement(self, node: ast.stmt) -> None:
        """A statement that binds nothing."""

    def bind(self, target: Any, values: list[Term], truth: Condition = UNDECIDED, *, declared: bool = False) -> None:
        binding = Binding(tuple(filter(None, values)), self.guard, truth, declared, self.depth == 0)
        if isinstance(target, ast.Name):
            self.bind_name(target.id, binding)
        elif isinstance(target, ast.Attribute):
            if isinstance(target.value, ast.Name) and target.value.id in ("self", "cls"):
                self.stores.setdefault(target.attr, []).append(binding)
        elif isinstance(target, ast.Tuple | ast.List):
            size = len(target.elts)
            star = next((at for at, each in enumerate(target.elts) if isinstance(each, ast.Starred)), None)
            for at, element in enumerate(target.elts):
                position = f"<{at}of{size}>" if star is None else f"<{at if at < star else at - size}>"
                self.bind_part(element, values, position)
        elif isinstance(target, ast.Starred):
            self.bind(target.value, [])

    def bind_part(self, target: ast.expr | None, wholes: list[Term], way: str) -> None:
        parts = [step(each, way) for each in wholes]
        self.bind(target, [step(each, f"?{target.id}") for each in parts] if isinstance(target, ast.Name) else parts)

    def bind_name(self, name: str, binding: Binding) -> None:
        self.bindings.setdefault(name, []).append(binding)
        value = binding.values[0] if binding.values else UNKNOWN
        self.names[name] = f"?{name}" if value in (UNKNOWN, terms.NONE) else value
        if isinstance(binding.truth, Fixed) or len(self.bindings[name]) > 1:
            self.flags.pop(name, None)
        else:
            self.flags[name] = binding.truth

    def truth(self, value: ast.expr | None) -> Condition:
        if isinstance(value, ast.Constant):
            return Fixed(bool(value.value))
        if isinstance(value, _TESTS) or (isinstance(value, ast.Call) and may_be_probe(value)):
            return self.condition(value)
        return UNDECIDED

    def on_Assign(self, node: ast.Assign) -> None:
        truth, value = self.truth(node.value), self.value(node.value)
        for target in node.targets:
            if pairs := _side_by_side(target, node.value.elts if isinstance(node.value, ast.Tuple) else []):
                for each, term in [(each, self.plain().value(given)) for each, given in pairs]:
                    self.bind(each, [term])
            else:
                self.bind(target, [value], truth)

    def on_AnnAssign(self, node: ast.AnnAssign) -> None:
        declared = self.alternatives(node.annotation)
        truth, value = self.truth(node.value), self.value(node.value) if node.value else UNKNOWN
        self.bind(node.target, declared or [value], truth, declared=bool(declared))

    def on_TypeAlias(self, node: ast.TypeAlias) -> None:
        self.bind(node.name, [])

    def on_Expr(self, node: ast.Expr) -> None:
        match node.value:
            case ast.Call(
                ast.Attribute(ast.Name("self"), "register_buffer" | "register_parameter"), [name, *_]
            ) | ast.Call(ast.Name("setattr"), [ast.Name("self"), name, _]) if isinstance(name, ast.Constant):
                self.stores.setdefault(str(name.value), []).append(Binding(guard=self.guard, certain=False))
        self.look(node.value)

    def imports(self, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[ast.alias, Term]]:
        if isinstance(node, ast.Import):
            return ((alias, terms.of_module(alias.name)) for alias in node.names)
        start = self.package.rsplit("/", node.level - 1)[:1] if node.level else []
        module = "/".join([*start, *([terms.of_module(node.module)] if node.module else [])])
        return ((alias, step(module, alias.name)) for alias in node.names)

    def on_Import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias, term in self.imports(node):
            name = alias.asname or alias.name.partition(".")[0]
            value = name if isinstance(node, ast.Import) and not alias.asname else term
            self.bind_name(name, Binding((value,), self.guard, Fixed(True), certain=self.depth == 0, imported=True))

    def on_ImportFrom(self, node: ast.ImportFrom) -> None:
        self.on_Import(node)

    def on_FunctionDef(self, node: Def | ast.ClassDef) -> None:
        self.definitions.append((node, self.guard))
        self.names[node.name] = step(self.scope, node.name)

    def on_AsyncFunctionDef(self, node: Def) -> None:
        self.on_FunctionDef(node)

    def on_ClassDef(self, node: ast.ClassDef) -> None:
        self.on_FunctionDef(node)

    def on_If(self, node: ast.If) -> None:
        condition = self.condition(node.test)
        self.look(node.test)
        self.branches((condition, node.body, node.test), (negated(condition), node.orelse, None))
        if isinstance(node.body[-1], _EXITS):
            self.assume(negated(condition))
        elif node.orelse and isinstance(node.orelse[-1], _EXITS):
            self.assume(condition)

    def branches(self, *ways: tuple[Condition, list[ast.stmt], ast.expr | None]) -> None:
        changes: dict[str, Term] = {}
        for condition, body, test in ways:
            if not body:
                continue
            with self.names.branch() as assigned, self.under(condition):
                narrowed = self.narrow(test)
                self.block(body)
            if isinstance(body[-1], _EXITS):
                continue
            for name, value in assigned.items() - narrowed.items():
                earlier = changes.setdefault(name, value)
                # Where the revision decides between two values, name the variable: the index will choose.
                decided_here = condition is UNDECIDED or earlier == value
                changes[name] = either(earlier, value) if decided_here else step(self.scope, name)
        for name, value in changes.items():
            self.names[name] = value

    def narrow(self, test: ast.expr | None) -> dict[str, Term]:
        match test:
            case ast.BoolOp(ast.And(), values):
                return {name: term for value in values for name, term in self.narrow(value).items()}
            case ast.Call(ast.Name("isinstance"), [ast.Name() | ast.Attribute() as subject, kinds]):
                plain = self.plain()
                key = subject.id if isinstance(subject, ast.Name) else step(plain.value(subject.value), subject.attr)
                # Of several classes, what is then used is in all of them: any one will do.
                first = kinds.elts[0] if isinstance(kinds, ast.Tuple) and kinds.elts else kinds
                self.names[key] = plain.declared(first) or f"?{terms.leaf(key)}"
                return {key: self.names[key]}
        return {}

    def on_Assert(self, node: ast.Assert) -> None:
        self.look(node.test)
        self.look(node.msg)
        self.narrow(node.test)

    def survival(self, body: list[ast.stmt], caught: list[ast.expr | None]) -> Condition:
        """When a block gets through without the errors that are caught around it."""
        errors = _error_names(caught)
        needs: list[Condition] = []
        for node in body:
            if isinstance(node, ast.Import | ast.ImportFrom) and errors & _CATCHES_IMPORTS:
                needs += [Has(term) for _, term in self.imports(node) if terms.is_upstream(term)]
            if "AttributeError" in errors or (
                len(body) == 1 and isinstance(node, ast.Assign) and "Exception" in errors
            ):
                plain = self.plain()
                reads = [plain.value(each) for each in ast.walk(node) if isinstance(each, ast.Attribute)]
                needs += [All((Has(term), UNDECIDED)) for term in reads]
        if needs and not errors <= {"ImportError", "ModuleNotFoundError"}:
            needs.append(UNDECIDED)
        return All(tuple(needs)) if needs else UNDECIDED

    def on_Try(self, node: ast.Try | ast.TryStar) -> None:
        survives = self.survival(node.body, [handler.type for handler in node.handlers])
        for handler in node.handlers:
            self.look(handler.type)
            if handler.name:
                self.names[handler.name] = f"?{handler.name}"
        fails = UNDECIDED if survives is UNDECIDED else Not(survives)
        handlers = [(fails, handler.body, None) for handler in node.handlers]
        outer = self.guard
        caught = _error_names(handler.type for handler in node.handlers)
        self.guard += tuple(Tried(error) for error in sorted(caught & {"AttributeError", "TypeError"}))
        self.branches((survives, node.body + node.orelse, None), *handlers)
        self.guard = outer
        self.block(node.finalbody)
        if node.handlers and all(isinstance(handler.body[-1], ast.Return) for handler in node.handlers):
            self.assume(survives)

    def on_TryStar(self, node: ast.TryStar) -> None:
        self.on_Try(node)

    def on_With(self, node: ast.With | ast.AsyncWith) -> None:
        caught: list[ast.expr | None] = []
        for item in node.items:
            self.bind_part(item.optional_vars, [self.value(item.context_expr)], terms.ENTERED)
            match item.context_expr:
                case ast.Call(ast.Name("suppress") | ast.Attribute(attr="suppress"), errors):
                    caught += errors
        outer = self.guard
        self.assume(self.survival(node.body, caught) if caught else UNDECIDED)
        self.block(node.body)
        self.guard = outer

    def on_AsyncWith(self, node: ast.AsyncWith) -> None:
        self.on_With(node)

    def iterate(self, target: ast.expr, iterable: ast.expr) -> None:
        self.bind(target, [step(self.value(iterable), terms.EACH)])
        match target, iterable:
            case ast.Tuple([_, element]), ast.Call(ast.Name("enumerate"), [inner, *_]):
                self.bind(element, [step(self.plain().value(inner), terms.EACH)])
            case ast.Tuple([_, element]), ast.Call(ast.Attribute(inner, "items")):
                self.bind(element, [step(self.plain().value(inner), terms.ITEM)])
            case ast.Tuple(), ast.Call(ast.Name("zip"), inners):
                for each, inner in _side_by_side(target, inners):
                    self.bind_part(each, [self.plain().value(inner)], terms.EACH)

    def on_For(self, node: ast.For | ast.AsyncFor) -> None:
        with self.under(UNDECIDED):
            self.iterate(node.target, node.iter)
            self.block(node.body + node.orelse)

    def on_AsyncFor(self, node: ast.AsyncFor) -> None:
        self.on_For(node)

    def on_While(self, node: ast.While) -> None:
        self.look(node.test)
        with self.under(UNDECIDED):
            self.block(node.body + node.orelse)

    def on_Match(self, node: ast.Match) -> None:
        self.look(node.subject)
        for case in node.cases:
            for pattern in ast.walk(case.pattern):
                if isinstance(pattern, ast.MatchAs | ast.MatchStar) and pattern.name:
                    self.names[pattern.name] = f"?{pattern.name}"
            self.look(case.guard)
        self.branches(*((UNDECIDED, case.body, None) for case in node.cases))


def _side_by_side(target: ast.expr, values: list[ast.expr]) -> list[tuple[ast.expr, ast.expr]]:
    """Nothing, unless the target has one element for each value."""
    targets = getattr(target, "elts", [])
    is_even = len(targets) == len(values) and not any(isinstance(each, ast.Starred) for each in (*targets, *values))
    return list(zip(targets, values, strict=True)) if is_even else []


def _error_names(caught: Iterable[ast.expr | None]) -> set[str]:
    texts = (ast.unparse(each) if each else "BaseException" for each in caught)
    return {word.strip("(),") for text in texts for word in text.split(", ")}
