"""The plugin's own classes around one of its methods, and its own calls of that method."""

import ast
import re
import sys
from collections.abc import Iterator

from main2main.rewrites.job import Job
from main2main.rewrites.text.imports import Import
from main2main.rewrites.text.names import binders, bindings, dotted, is_super, last_name
from main2main.rewrites.text.source import Function, Source
from main2main.upstream import PACKAGE

_HANDS_ALL_ON = re.compile(r"super\(\)\.__init__\(\*\w+, \*\*\w+\)")


def descendants(job: Job, name: str) -> set[str]:
    """The class and those of the plugin that derive from it, by name."""
    found = [name]
    for base in found:
        for source in job.mentioning(base):
            heirs = (each for each in source.all(ast.ClassDef) if base in map(last_name, each.bases))
            found += {each.name for each in heirs} - set(found)
    return set(found)


def ancestors(job: Job, source: Source, owner: ast.ClassDef) -> Iterator[tuple[Source, ast.ClassDef]]:
    """The plugin's own classes above this one."""
    for base in filter(None, map(last_name, owner.bases)):
        imports = [
            Import.of(source, each) for each in bindings(source.tree).get(base, []) if isinstance(each, ast.alias)
        ]
        if all(each.module.partition(".")[0] == job.plugin.package for each in imports):
            name = imports[0].name if imports else base
            for home in job.mentioning(f"class {name}"):
                for parent in home.all(ast.ClassDef):
                    if parent.name == name and parent is not owner and (home is source) != bool(imports):
                        yield home, parent
                        yield from ancestors(job, home, parent)


def foreign_base(job: Job, source: Source, owner: ast.ClassDef) -> str | None:
    """The package of a class above this one that may itself extend upstream's, such as another plugin."""
    known = {PACKAGE, job.plugin.package, "torch", "transformers", *sys.stdlib_module_names}
    for home, cls in ((source, owner), *ancestors(job, source, owner)):
        roots = ((dotted(each) or "").partition(".")[0] for each in cls.bases)
        aliases = (each for root in roots for each in binders(home, root, cls) if isinstance(each, ast.alias))
        if packages := {Import.of(home, each).module.partition(".")[0] for each in aliases} - known:
            return min(packages)
    return None


def built_as(job: Job, name: str) -> set[str | None]:
    """The bases of the plugin's class of that name, if its constructor takes whatever theirs do and hands it on."""
    classes = [(home, each) for home in job.mentioning(f"class {name}(") for each in home.all(ast.ClassDef)]
    match [(home, each) for home, each in classes if each.name == name]:
        case [(home, cls)] if not any(ancestors(job, home, cls)):
            own = home.functions.get(f"{name}.__init__")
            if own is None or (len(own.args.args) == 1 and _HANDS_ALL_ON.search(ast.unparse(own))):
                return set(map(last_name, cls.bases))
    return set()


def has_own_value(job: Job, name: str) -> bool:
    """Whether the plugin gives some object that attribute: by an assignment, an override or a class attribute."""
    by_string = re.compile(rf"""setattr\([^()]*["']{name}["']""").search
    for source in job.mentioning(name):
        stores = (each for each in source.all(ast.Attribute) if each.attr == name and isinstance(each.ctx, ast.Store))
        members = (each for cls in source.all(ast.ClassDef) if cls.bases for each in cls.body)
        if any(stores) or by_string(source.text) or name in map(_defines, members):
            return True
    return False


def _defines(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign([target]) | ast.AnnAssign(target, value=ast.expr()):
            return last_name(target)
    return statement.name if isinstance(statement, Function) else None


def mentions(job: Job, owner: ast.ClassDef, name: str) -> Iterator[tuple[Source, ast.Attribute, bool]]:
    """Each `x.name` in the plugin that may mean the class's method, and whether it surely does."""
    family: set[str] = set()
    for source in job.mentioning(f".{name}"):
        for node in source.all(ast.Attribute):
            if node.attr == name:
                family = family or descendants(job, owner.name)
                receiver, within = node.value, source.enclosing(node, ast.ClassDef)
                if within and (is_super(receiver) or dotted(receiver) in ("self", "cls")):
                    if within.name in family:
                        yield source, node, True
                else:
                    made = receiver.func if isinstance(receiver, ast.Call) else receiver
                    yield source, node, last_name(made) in family


def calls_of(job: Job, home: Source, function: Function) -> Iterator[tuple[Source, ast.Call, bool, bool]]:
    """The calls that may reach a definition, whether each surely does, and whether it leaves `self` out."""
    owner = home.enclosing(function, ast.ClassDef)
    if owner is None:
        yield from ((source, call, True, False) for source, call in _calls_by_name(job, home, function.name))
        return
    decorators = list(map(dotted, function.decorator_list))
    for source, node, sure in mentions(job, owner, function.name):
        call = source.parent(node)
        above = is_super(node.value) and source.enclosing(node, ast.ClassDef) is owner
        if isinstance(call, ast.Call) and call.func is node and not above and (sure or function.name != "__init__"):
            unbound = last_name(node.value) == owner.name and "classmethod" not in decorators
            yield source, call, sure, not unbound and "staticmethod" not in decorators
    if function.name == "__init__":
        yield from ((source, call, True, True) for source, call in _calls_by_name(job, home, owner.name))


def _calls_by_name(job: Job, home: Source, name: str) -> Iterator[tuple[Source, ast.Call]]:
    for source in job.mentioning(name):
        imports = (Import.of(source, each) for each in source.aliases)
        spellings = {name} if source is home else set()
        for each in imports:
            if each.module.startswith(job.plugin.package):
                spellings |= {each.spelling} if each.name == name else {f"{each.spelling}.{name}"}
        yield from ((source, call) for call in source.all(ast.Call) if dotted(call.func) in spellings)
