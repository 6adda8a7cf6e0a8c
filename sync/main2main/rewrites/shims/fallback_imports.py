"""Imports that differ between the release and main."""

import ast
from collections.abc import Sequence

from main2main.rewrites.fix import Fallback, Fix
from main2main.rewrites.shims.guards import Test
from main2main.rewrites.shims.own_guard import own_guard
from main2main.rewrites.text.imports import Import, Need, comment_on, import_lines
from main2main.rewrites.text.layout import reindent
from main2main.rewrites.text.source import Source, is_lazy
from main2main.rewrites.unsure import Unsure


def fall_back(fix: Fix, alias: ast.alias, old: Import | None, new: Import | None) -> None:
    source = fix.source
    guard = own_guard(fix, source, alias) if old and new else None
    if not guard and is_lazy(source.statement(alias)):
        raise Unsure("the release needs another import, and a lazy one cannot stand in `try`")
    fix.is_shim = True
    fix.drop(source, alias)
    fix.fallbacks.append(Fallback(source.statement(alias), old, new, guard, comment_on(source, alias)))


def fallback_block(source: Source, group: Sequence[Fallback], width: int) -> Need:
    """One `try` or `if` for the names that took the same way."""
    first = group[0]
    near, indent, step = first.near, source.indent(source.start(first.near)), source.indent_step
    old, new = (
        import_lines(imports, indent, step, width - len(step), first.comment, lazy=is_lazy(near)) if imports else ""
        for imports in ([each.old for each in group if each.old], [each.new for each in group if each.new])
    )
    if first.guard:
        return Need(near, lines=Test(first.guard, on_release=True).branches(old, new, indent, step))
    missing = "".join(f"{indent}{one.spelling} = None\n" for each in group if (one := each.old or each.new))
    # The release's import goes first: main's may move again, and must then fail where it stands.
    clauses = [("try:", old or new), ("except ImportError:", new if old and new else missing)]
    return Need(
        near, lines="".join(reindent(f"{indent}{head}\n{body}", indent, indent + step) for head, body in clauses)
    )
