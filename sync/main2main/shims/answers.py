"""What a guard answers at a revision. None wherever upstream's source does not settle it."""

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from main2main.changes import Place
from main2main.outcome import Shim
from main2main.project import Project
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.names import binders, bindings, dotted, last_name
from main2main.shims.guards import Guard, constant_of, scope_name
from main2main.upstream import PACKAGE, Revision


@dataclass(frozen=True)
class Answers:
    project: Project
    shims: Sequence[Shim]

    def at(self, guard: Guard, revision: Revision) -> bool | None:
        project, node = self.project, guard.node
        if isinstance(node, ast.Try):
            return self._imports_work(guard, node, revision)
        call = node if isinstance(node, ast.Call) else node.left
        match call:
            case ast.Call(function, [owner, ast.Constant(str(name))]) if last_name(function) == "hasattr":
                root = (dotted(owner) or "").partition(".")[0]
                if not any(isinstance(each, ast.alias) for each in binders(guard.source, root, node)):
                    return self._object_has(guard, name, revision)
            case ast.Call(function, [ast.Constant(str(module))]) if last_name(function) == "find_spec":
                if _may_be_built(module):
                    return None
        return project.analyzer.holds(project.plugin, guard.source.path, node, revision)

    def _object_has(self, guard: Guard, name: str, revision: Revision) -> bool | None:
        """People ask an object this for many reasons (it may be None, or a mock), so only a recorded shim counts."""
        exists = self.project.analyzer.exists
        for shim in self.shims:
            parts = shim.symbol.split(".")
            is_near = scope_name(guard.source, guard.node).partition(".")[0] == shim.scope.partition(".")[0]
            if guard.serves(shim) and is_near and name in re.findall(r"\w+", f"{parts[-1]} {shim.reason}"):
                for cut in range(len(parts) - 1, 0, -1):
                    module, owner = ".".join(parts[:cut]), parts[cut:-1]
                    if exists(Place(module, ".".join(owner)), revision):
                        return exists(Place(module, ".".join([*owner, name])), revision)
        return None

    def _imports_work(self, guard: Guard, node: ast.Try, revision: Revision) -> bool | None:
        wanted = list(_imports(guard, node.body))
        present = [self._exists(each, revision) for each in wanted]
        (handler,) = node.handlers
        has_fallback = any(each.module.partition(".")[0] == PACKAGE for each in _imports(guard, handler.body))
        is_known = has_fallback or any(map(guard.serves, self.shims))
        if all(present):
            stands_in = bindings(ast.Module(node.body, [])).keys() & bindings(handler).keys()
            is_sure = is_known or (stands_in and not any(self._needs_extras(each, revision) for each in wanted))
            return True if is_sure else None
        # A later import that fails would leave the earlier names bound, and the handler alone would not.
        first = node.body[0]
        fails_at_once = not constant_of(first) and not any(present[: len(getattr(first, "names", ()))][:1])
        if not fails_at_once or (not is_known and any(_may_be_built(each.module) or not each.name for each in wanted)):
            return None
        return False

    def _exists(self, wanted: Import, revision: Revision) -> bool:
        exists = self.project.analyzer.exists
        return exists(Place(wanted.module, wanted.name), revision) or exists(Place(wanted.target), revision)

    def _needs_extras(self, wanted: Import, revision: Revision) -> bool:
        """Whether the `try` may be there for a library that upstream's module imports and a machine may lack."""
        source = self.project.analyzer.source
        text = source(Place(wanted.target), revision) or source(Place(wanted.module), revision) or ""
        modules = set(_top_imports(text))
        packages = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {PACKAGE}
        built = (module for module in modules if module.startswith(f"{PACKAGE}.") and _may_be_built(module))
        return any(built) or bool(packages and packages - self._own_dependencies)

    @cached_property
    def _own_dependencies(self) -> set[str]:
        plugin = self.project.plugin
        package = (content for path, content in plugin.files.items() if path.startswith(f"{plugin.package_dir}/"))
        return {module.partition(".")[0] for content in package for module in _top_imports(content)}


def _imports(guard: Guard, body: Sequence[ast.stmt]) -> Iterator[Import]:
    statements = (each for each in body if isinstance(each, ast.Import | ast.ImportFrom))
    return (Import.of(guard.source, alias) for statement in statements for alias in statement.names)


def _top_imports(code: str | bytes) -> Iterator[str]:
    try:
        body = ast.parse(code).body
    except SyntaxError, ValueError:
        return
    for statement in body:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom) and not statement.level:
            yield statement.module or ""


def _may_be_built(module: str) -> bool:
    """Extensions such as `vllm._C` are in some installations and in no commit."""
    return any(part.startswith("_") or part.endswith("_C") for part in module.split("."))
