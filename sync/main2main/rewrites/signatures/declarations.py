"""One of upstream's parameters, declared in the plugin's definition."""

import ast

from main2main.changes import Place
from main2main.rewrites.fix import Fix
from main2main.rewrites.learning.borrowing import Borrower
from main2main.rewrites.signatures.parameters import with_default
from main2main.rewrites.text.layout import expression
from main2main.rewrites.text.source import Function
from main2main.rewrites.unsure import Unsure
from main2main.signature import Parameter, Signature


def declaration(fix: Fix, function: Function, place: Place, parameter: Parameter, *, optional: bool) -> str:
    """As upstream has it, but without an annotation that the definition does not use or the file cannot import."""
    code = parameter.name
    if function.returns or any(each.annotation for each in Signature.of(function.args).parameters):
        with fix.attempt():
            code += f": {_annotation(fix, function, place, parameter)}"
    if parameter.default is None:
        return with_default(code, "False" if parameter.annotation == "bool" else "None") if optional else code
    return with_default(code, default(fix, function, place, parameter))


def default(fix: Fix, function: Function, place: Place, parameter: Parameter) -> str:
    origin, theirs = fix.job.step.new_function(place)
    for node in (*theirs.args.defaults, *theirs.args.kw_defaults):
        if node and ast.unparse(node) == parameter.default:
            return Borrower(fix, origin, fix.source, function).code(node)
    raise Unsure(f"the default of `{parameter.name}` cannot be read")


def _annotation(fix: Fix, function: Function, place: Place, parameter: Parameter) -> str:
    origin, theirs = fix.job.step.new_function(place)
    count, quoted = len(fix.needs), "'" in (parameter.annotation or "")
    for node in ast.walk(theirs.args):
        if isinstance(node, ast.arg) and node.arg == parameter.name and node.annotation and not quoted:
            code = Borrower(fix, origin, fix.source, function).code(node.annotation)
            if all(fix.on_release(need.what) for _, need in fix.needs[count:] if need.what):
                return ast.unparse(expression(code))
    raise Unsure("what the annotation names may be missing")
