"""Carries a piece of upstream's code into the plugin, where its names must mean the same."""

import ast
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.layout import fitted, reindent
from main2main.rewrites.text.names import binders, only_for_types, scope_of
from main2main.rewrites.text.source import Source, Splice, is_lazy
from main2main.rewrites.unsure import Unsure
from main2main.upstream import PACKAGE


@dataclass(frozen=True)
class Borrower:
    fix: Fix
    origin: Source
    source: Source
    at: ast.AST
    """Where in the plugin's file the code lands."""
    given: Mapping[str, str] = field(default_factory=dict)
    """The plugin's words for some of upstream's expressions."""
    shares: Callable[[str], bool] = lambda name: False
    """Whether a name of upstream's function can stand as it is."""
    near: ast.stmt | None = None
    wary: bool = False
    """Whether the file must already import the module that the code comes from, to get names from it."""

    def code(self, node: ast.AST) -> str:
        """The node's code as if it started an unindented line."""
        code = self.origin.code(node, self.splices(node))
        return reindent(code, self.origin.indent(self.origin.start(node)), "")

    def splices(self, root: ast.AST) -> list[Splice]:
        if any(isinstance(each, ast.Attribute) and each.attr == "cuda" for each in ast.walk(root)):
            raise Unsure("upstream's new code is written for CUDA")
        return list(self._translate(root, root))

    def _translate(self, node: ast.AST, root: ast.AST) -> Iterator[Splice]:
        if isinstance(node, ast.expr) and self.given and plain(node) in self.given:
            code = self.given[plain(node)]
        elif isinstance(node, ast.Name):
            code = self._name(node, root)
        else:
            for child in ast.iter_child_nodes(node):
                yield from self._translate(child, root)
            return
        if code != plain(node):
            if self.origin.in_string(node):
                raise Unsure(f"`{plain(node)}` has another name here, and stands in an f-string")
            yield self.origin.replacing(node, code if node is root else fitted(self.origin, node, code))

    def _name(self, node: ast.Name, root: ast.AST) -> str:
        origin, name = self.origin, node.id
        generic = {each.name for outer in origin.around(root) for each in getattr(outer, "type_params", ())}
        if name in generic:
            raise Unsure(f"upstream's code needs its type parameter `{name}`")
        scope = scope_of(origin, name, node)
        if scope is None or root in (scope, *origin.around(scope)) or self.shares(name):
            return name
        binder = binders(origin, name, node)[0]
        if isinstance(binder, ast.alias):
            return self._imported(binder)
        if scope is not origin.tree:
            raise Unsure(f"upstream's code needs `{name}`, which the plugin does not have there")
        # Every module has a logger of its own.
        if name == "logger" and binders(self.source, name, self.at):
            return name
        imports = (Import.of(self.source, each) for each in self.source.aliases)
        if self.wary and not any(origin.module in (each.module, each.target) for each in imports):
            raise Unsure(f"upstream's code needs `{origin.module}`, which this file has done without")
        return self.fix.refer(self.source, Import(origin.module, name), self.at, self.near)

    def _imported(self, alias: ast.alias) -> str:
        origin, wanted = self.origin, Import.of(self.origin, alias)
        package = wanted.module.partition(".")[0]
        known = package == PACKAGE or package in sys.stdlib_module_names
        if not known and not any(self.fix.job.mentioning(f"import {package}")):
            raise Unsure(f"upstream's code needs `{package}`, which the plugin does not depend on")
        # What upstream imports late or on a condition may not be importable sooner.
        statement = origin.statement(alias)
        late = is_lazy(statement) or origin.parent(statement) is not origin.tree
        near = self.near or (self.source.statement(self.at) if late and self.source.function(self.at) else None)
        count = len(self.fix.needs)
        spelling = self.fix.refer(self.source, wanted, self.at, near)
        if len(self.fix.needs) > count and late and (near is None or only_for_types(origin, alias)):
            raise Unsure(f"upstream imports `{wanted.spelling}` only on a condition")
        return spelling if wanted.name or wanted.alias else package if spelling == wanted.module else spelling
