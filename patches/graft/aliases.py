"""Find the other names of an object: what `from module import name` left in other modules."""

import ast
import linecache
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.util import resolve_name
from types import ModuleType
from typing import Any, NamedTuple

# Reads a module's namespace without running any code of a lazy module's class.
_namespace = vars(ModuleType)["__dict__"].__get__


class Alias(NamedTuple):
    module: str
    name: str
    namespace: dict[str, Any]


def holders(values: Iterable[object], modules: Iterable[str] | None = None) -> defaultdict[int, list[Alias]]:
    """The globals that hold one of these very objects, by its `id`. One pass, however many objects."""
    wanted = set(map(id, values))
    found = defaultdict[int, list[Alias]](list)
    if not wanted:
        return found
    for module_name in list(sys.modules) if modules is None else modules:
        module = sys.modules.get(module_name)
        if not issubclass(type(module), ModuleType):
            continue
        namespace = _namespace(module)
        if not wanted.isdisjoint(map(id, namespace.values())):
            for name, value in namespace.copy().items():
                if id(value) in wanted:
                    found[id(value)].append(Alias(namespace.get("__name__", module_name), name, namespace))
    return found


def imported_from(module: str, name: str, candidates: Iterable[Alias]) -> list[Alias]:
    """The candidates whose source imports them from `module`, at first or second hand.

    Identity proves nothing for a constant: every `8` and every `None` in the process is the same object.
    """
    found, rest = [], [alias for alias in candidates if not alias.name.startswith("__")]
    origins = [(module, name)]
    for origin in origins:
        for alias in rest:
            if (alias.module, alias.name) not in origins and alias.name in _names_for(*origin, alias.namespace):
                found.append(alias)
                origins.append((alias.module, alias.name))
    return found


def _names_for(module: str, name: str, importer: dict[str, Any]) -> Iterator[str]:
    source = "".join(linecache.getlines(importer.get("__file__") or "", importer))
    if not source:  # a prompt, or `python -c`: the name is all there is to go by
        yield name
    elif name in source or (name in importer and "*" in source):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom) and (not node.level or importer.get("__package__")):
                origin = resolve_name("." * node.level + (node.module or ""), importer.get("__package__"))
                if origin == module:
                    yield from (item.asname or name for item in node.names if item.name in (name, "*"))
