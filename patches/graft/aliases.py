"""Find the other names of an object: what `from module import name` left in other modules."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from importlib.util import resolve_name
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

# Reads a module's namespace without running any code of a lazy module's class.
_namespace = vars(ModuleType)["__dict__"].__get__


class Alias(NamedTuple):
    module: str
    name: str
    namespace: dict[str, Any]


def namespaces(since: str | None = None) -> list[dict[str, Any]]:
    """Those of all modules, or of `since`, which has only just run, and of all that were imported after it began."""
    names = list(sys.modules)
    if since is not None:
        names = [since, *takewhile(since.__ne__, reversed(names))]
    modules = map(sys.modules.get, names)
    return [_namespace(module) for module in modules if issubclass(type(module), ModuleType)]


def holders(values: Iterable[object], since: str | None = None) -> defaultdict[int, list[Alias]]:
    """The globals that hold one of these very objects, by its `id`. One pass, however many objects."""
    wanted = set(map(id, values))
    found = defaultdict[int, list[Alias]](list)
    for namespace in namespaces(since) if wanted else ():
        if not wanted.isdisjoint(map(id, namespace.values())):
            for name, value in namespace.copy().items():
                if id(value) in wanted and not (value is None and name.startswith("__")):
                    found[id(value)].append(Alias(namespace.get("__name__", ""), name, namespace))
    return found


def imported_from(module: str, name: str, candidates: list[Alias]) -> list[Alias]:
    """The candidates whose source imports them from `module`, at first or second hand.

    Identity proves nothing for a constant: every `8` and every `None` in the process is the same object.
    """
    found: list[Alias] = []
    origins = [(module, name)]
    source_of = cache(_source)
    for origin in origins:
        for alias in candidates:
            source = source_of(str(alias.namespace.get("__file__")))
            if (alias.module, alias.name) not in origins and _imports(alias, source, *origin):
                found.append(alias)
                origins.append((alias.module, alias.name))
    return found


def _source(file: str) -> bytes | None:
    return Path(file).read_bytes() if file.endswith(".py") and Path(file).is_file() else None


def _imports(alias: Alias, source: bytes | None, module: str, name: str) -> bool:
    if source is None:  # a prompt, or `python -c`: the name is all there is to go by
        return alias.name == name and alias.module == "__main__"
    if alias.name != name and name.encode() not in source:
        return False
    package = alias.namespace.get("__package__")
    return any(
        resolve_name("." * node.level + (node.module or ""), package) == module
        and any(item.name in (name, "*") and (item.asname or name) == alias.name for item in node.names)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom) and (package or not node.level)
    )
