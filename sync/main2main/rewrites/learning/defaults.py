"""A removed name that was a parameter's default gives way to the default that upstream's function now has."""

import ast

from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.alignment import plain
from main2main.rewrites.learning.borrowing import Borrower
from main2main.rewrites.text.names import uses
from main2main.rewrites.text.source import Function, Splice
from main2main.rewrites.unsure import Unsure


def new_default(fix: Fix, mention: ast.Name) -> list[Splice]:
    """Only for a definition of the same name that does no more with the parameter than hand it on."""
    source, function = fix.source, fix.source.function(mention)
    ours = next((each for each, value in _defaults(function) if value is mention), None) if function else None
    if function is None or ours is None:
        raise Unsure("it is no parameter's default")
    if not all(isinstance(source.parent(each), ast.keyword) for each in uses(source, ours.arg, function)):
        raise Unsure(f"the definition relies on the default of `{ours.arg}`")
    for before, after in fix.commit.changed(rf"\b{mention.id}\b"):
        for key in (key for key, each in after.functions.items() if each.name == function.name):
            were = {each.arg: (each, value) for each, value in _defaults(before.functions.get(key))}
            for theirs, value in _defaults(after.functions[key]):
                was, old = were.get(theirs.arg, (None, None))
                if was and old and theirs.arg == ours.arg and plain(old) == mention.id != plain(value):
                    borrower = Borrower(fix, after, source, function)
                    splices = [source.replacing(mention, borrower.code(value))]
                    if ours.annotation and theirs.annotation and plain(ours) == plain(was):
                        splices.insert(0, source.replacing(ours.annotation, borrower.code(theirs.annotation)))
                    return splices
    raise Unsure("upstream has no such definition")


def _defaults(function: Function | None) -> list[tuple[ast.arg, ast.expr]]:
    if function is None:
        return []
    args = function.args
    positional = zip(reversed([*args.posonlyargs, *args.args]), reversed(args.defaults), strict=False)
    named = zip(args.kwonlyargs, args.kw_defaults, strict=True)
    return [*positional, *((each, value) for each, value in named if value)]
