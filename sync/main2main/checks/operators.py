"""A call through `torch.ops.vllm` to an operator that is no longer registered, or that takes other arguments."""

import ast
import functools
from collections.abc import Iterator

from main2main.checks import calls
from main2main.checks.gone import removal
from main2main.checks.problem import Case, Problem
from main2main.findings import Kind, Role
from main2main.index import outline, terms
from main2main.index.constructors import callable_of
from main2main.index.definitions import Module
from main2main.index.terms import Term
from main2main.index.world import World
from main2main.uses.records import Call


def check(use: Call, case: Case) -> Iterator[Problem]:
    if not use.term.startswith(f"{terms.OPERATORS}."):
        return
    name = use.term.split(".")[3]
    if name in case.catalogue.words:  # The plugin registers it.
        return
    # The function behind an operator has a name such as `_name` or `name_impl`.
    paths = case.history.touching(name) if case.is_audit else case.history.diff.containing(name)
    before, after = (_implementation(world, paths, name) for world in (case.old, case.new))
    if after:
        if callee := callable_of(case.new, after):
            yield from calls.compare(use, callable_of(case.old, before) if before else None, callee, case)
    elif before or not case.is_known(name):
        yield removal(Kind.SYMBOL_REMOVED, before or f"torch/ops/vllm.{name}", Role.OTHER, case)


def _implementation(world: World, paths: list[str], name: str) -> Term | None:
    modules = filter(None, map(world.upstream.file, paths))
    return next((_registered(module)[name] for module in modules if name in _registered(module)), None)


@functools.lru_cache(maxsize=1024)
def _registered(module: Module) -> dict[str, Term]:
    found = {}
    for call in outline.calls(module.text, "direct_register_custom_op"):
        given = dict(zip(("op_name", "op_func"), call.args, strict=False))
        match given | {str(keyword.arg): keyword.value for keyword in call.keywords}:
            case {"op_name": ast.Constant(str(name)), "op_func": function}:
                found[name] = module.reader().value(function)
    return found
