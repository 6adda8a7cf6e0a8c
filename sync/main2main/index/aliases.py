"""What a deprecated name stands for: by `Old = New`, or by the module's `__getattr__`, in a branch or a table."""

import ast
from collections.abc import Iterator

from main2main.index import terms
from main2main.index.definitions import Function, Module
from main2main.index.terms import Term, step


def aliased(module: Module, name: str) -> Iterator[Term]:
    entry, lazy = module.get(name), module.definitions.get("__getattr__")
    for binding in entry.bindings if entry else ():
        if binding.certain and not binding.imported:
            yield from (origin for value in binding.values for origin in _origins(module, value))
    if not isinstance(lazy, Function):
        return
    tables = (node for statement in module.statements if statement.mentions(name) for node in statement.nodes)
    for node in (*tables, *ast.walk(lazy.node)):
        match node:
            case ast.If(ast.Compare(_, [ast.Eq()], [ast.Constant(key)]), [*_, ast.Return(ast.Name() as value)]):
                reader = lazy.reader()
                # A function may import one name in each of its branches, so this branch's imports come last.
                reader.block([each for each in (*ast.walk(lazy.node), *node.body) if isinstance(each, ast.ImportFrom)])
                yield from _origins(module, reader.value(value)) if key == name else ()
            case ast.Assign(value=ast.Dict(labels, rows)) | ast.AnnAssign(value=ast.Dict(labels, rows)):
                for label, row in zip(labels, rows, strict=True):
                    if isinstance(label, ast.Constant) and label.value == name and isinstance(row, ast.Constant):
                        yield from _listed(module, str(row.value), name)


def _origins(module: Module, term: Term) -> list[Term]:
    """Of a plain name: where the module has imported it from, or else the name itself."""
    home, _, name = term.partition(".")
    entry = module.get(name) if home == module.term else None
    imports = [binding.values[0] for binding in entry.bindings if binding.imported] if entry else []
    return imports or ([term] if name.isidentifier() else [])


def _listed(module: Module, row: str, name: str) -> Iterator[Term]:
    """A table gives a module, in full or below its own, and may add `:name`."""
    path, _, other = terms.of_module(row).partition(":")
    return (step(home, other or name) for home in (path, f"{module.term}/{path.lstrip('/')}"))
