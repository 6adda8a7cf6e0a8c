"""Adds and removes imports where the file's own order would have them."""

import ast
import itertools
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from main2main.rewrites.text.listing import Item, Listing
from main2main.rewrites.text.source import Source, Splice, is_lazy

ImportStatement = ast.Import | ast.ImportFrom
type _Order = tuple[bool, bool, str]
"""Within a section, as ruff has it: lazy imports last, `import` before `from`, and then by module."""


@dataclass(frozen=True, slots=True)
class Import:
    """`from module import name as alias` or, without a name, `import module as alias`."""

    module: str
    name: str = ""
    alias: str | None = None

    @classmethod
    def of(cls, source: Source, node: ast.alias) -> Import:
        statement = source.parent(node)
        if isinstance(statement, ast.ImportFrom):
            return cls(_module(source, statement), node.name, node.asname)
        return cls(node.name, alias=node.asname)

    @property
    def target(self) -> str:
        return f"{self.module}.{self.name}" if self.name else self.module

    @property
    def spelling(self) -> str:
        """What the file then calls the target."""
        return self.alias or self.name or self.module

    @property
    def entry(self) -> str:
        return (self.name or self.module) + (f" as {self.alias}" if self.alias else "")


@dataclass(frozen=True, slots=True)
class Need:
    """An import or, with `lines`, code that belongs directly below the imports."""

    near: ast.stmt
    """The import that it joins, or another statement that it precedes. Beside a lazy import it is lazy too."""
    what: Import | None = None
    comment: str = ""
    lines: str = ""

    @property
    def lazy(self) -> bool:
        return is_lazy(self.near)


def import_lines(
    imports: Sequence[Import], indent: str, step: str, width: int, comment: str = "", *, lazy: bool = False
) -> str:
    """One statement for imports from one module."""
    entries = list(dict.fromkeys(each.entry for each in sorted(imports, key=lambda each: _name_order(each.name))))
    lead = indent + "lazy " * lazy
    if not imports[0].name:
        return "".join(f"{lead}import {entry}{comment}\n" for entry in entries)
    opening = f"{lead}from {imports[0].module} import "
    if len(line := opening + ", ".join(entries)) <= width:
        return f"{line}{comment}\n"
    return f"{opening}({comment}\n" + "".join(f"{indent}{step}{entry},\n" for entry in entries) + f"{indent})\n"


def comment_on(source: Source, alias: ast.alias) -> str:
    """The comment on its line or its statement's, such as `# noqa`, which goes where the import goes."""
    statement = source.statement(alias)
    offsets = (source.end(alias), source.start(statement), source.end(statement))
    found = (re.search(r"[ \t]*#.*", source.text[offset : source.next_line(offset)]) for offset in offsets)
    return next((match[0] for match in found if match), "")


def top_import(source: Source, package: str, before: ast.AST) -> ast.stmt:
    """Where a module-level import of the package joins the others, early enough for a use at that node."""
    body = source.tree.body
    earlier = body[: next(index for index, each in enumerate(body) if source.end(each) >= source.end(before)) + 1]
    imports = [each for each in earlier if isinstance(each, ImportStatement)]
    akin = [each for each in imports if _module(source, each).partition(".")[0] == package]
    return next(iter(akin + imports), body[ast.get_docstring(source.tree) is not None])


def edit_imports(source: Source, drops: Collection[ast.alias], needs: Iterable[Need], width: int) -> list[Splice]:
    wanted: dict[ast.stmt, list[Need]] = defaultdict(list)
    for need in dict.fromkeys(needs):
        wanted[_run(source, need.near)[0]].append(need)
    firsts = {_run(source, source.statement(alias))[0] for alias in drops} | wanted.keys()
    runs = (_Run(source, _run(source, first), drops, width) for first in sorted(firsts, key=source.start))
    return [splice for run in runs for splice in run.edit(wanted[run.statements[0]])]


def _run(source: Source, statement: ast.stmt) -> list[ast.stmt]:
    """The imports that stand together with this one. Nothing is moved past other code, which it may depend on."""
    block = source.block(statement)
    groups = itertools.groupby(block, lambda each: isinstance(each, ImportStatement) or each)
    return next(run for _, group in groups if statement in (run := list(group)))


@dataclass(frozen=True, slots=True)
class _Run:
    source: Source
    statements: list[ast.stmt]
    drops: Collection[ast.alias]
    width: int

    @property
    def imports(self) -> list[ImportStatement]:
        return [each for each in self.statements if isinstance(each, ImportStatement) and self.source.owns_lines(each)]

    @property
    def indent(self) -> str:
        return self.source.indent(self.source.start(self.statements[0]))

    def kept(self, statement: ImportStatement) -> list[Import]:
        return [Import.of(self.source, alias) for alias in statement.names if alias not in self.drops]

    def edit(self, needs: Sequence[Need]) -> Iterator[Splice]:
        present = {each for statement in self.imports for each in self.kept(statement)}
        joining: dict[ast.stmt, list[Import]] = defaultdict(list)
        fresh: dict[tuple[_Order, str], list[Need]] = defaultdict(list)
        for need in needs:
            if need.what and need.what not in present:
                present.add(need.what)
                if host := self._host(need.what, need.comment, need.lazy):
                    joining[host].append(need.what)
                else:
                    fresh[(need.lazy, bool(need.what.name), need.what.module.lower()), need.comment].append(need)
        added = [self._insertion(order, group) for (order, _), group in sorted(fresh.items(), key=lambda each: each[0])]
        added += [
            self._below(lines, bool(fresh)) for lines in dict.fromkeys(need.lines for need in needs if need.lines)
        ]
        yield from added
        emptied = [each for each in self.imports if not self.kept(each) and each not in joining]
        for statement in self.imports:
            if statement in emptied:
                yield self._deletion(statement, leaves_gap=not added and emptied == self.statements)
            elif statement in joining or len(self.kept(statement)) < len(statement.names):
                yield self._renewal(statement, joining[statement])

    def _host(self, new: Import, comment: str, lazy: bool) -> ast.stmt | None:
        for statement in self.imports:
            first = Import.of(self.source, statement.names[0])
            plain = not (new.alias or first.alias or comment) and first.name != "*"
            if plain and first.name and new.name and first.module == new.module and is_lazy(statement) == lazy:
                return statement
        return None

    def _insertion(self, order: _Order, group: Sequence[Need]) -> Splice:
        source, near, imports = self.source, group[0].near, [need.what for need in group if need.what]
        lines = import_lines(imports, self.indent, source.indent_step, self.width, group[0].comment, lazy=group[0].lazy)
        if not self.imports:
            start = source.lines(near)[0]
            start = source.comments_above(start) or start
            return Splice(start, start, lines + "\n")
        section = _section(source, imports[0].module)
        peers = [each for each in self.imports if _section(source, _module(source, each)) == section]
        if not peers:
            earlier = [each for each in self.imports if _section(source, _module(source, each)) < section]
            start = source.lines(self.imports[0])[0]
            return source.below(earlier[-1], "\n" + lines) if earlier else Splice(start, start, lines + "\n")
        orders = [(is_lazy(each), isinstance(each, ast.ImportFrom), _module(source, each).lower()) for each in peers]
        start = source.lines(near)[0]
        if near in peers and (orders != sorted(orders) or source.comments_above(start) not in (start, 0)):
            return source.below(near, lines)
        if earlier := [each for each, its_order in zip(peers, orders, strict=True) if its_order <= order]:
            return source.below(earlier[-1], lines)
        start = source.lines(peers[0])[0]
        return Splice(start, start, lines)

    def _below(self, lines: str, after_new: bool) -> Splice:
        if self.imports:
            return self.source.below(self.imports[-1], "\n" * (after_new or any(map(self.kept, self.imports))) + lines)
        start = self.source.lines(self.statements[0])[0]
        return Splice(start, start, lines + "\n")

    def _deletion(self, statement: ast.stmt, *, leaves_gap: bool) -> Splice:
        source = self.source
        start, end = source.lines(statement)
        if leaves_gap and statement is self.statements[-1]:
            if source.block(statement) == self.statements and self.indent:
                return Splice(start, end, f"{self.indent}pass\n")
            end += source.text.startswith("\n", end)
        return Splice(start, end, "")

    def _renewal(self, statement: ImportStatement, more: list[Import]) -> Splice:
        source = self.source
        code, lazy = source.code(statement), is_lazy(statement)
        one_line = import_lines(self.kept(statement) + more, self.indent, "", self.width, lazy=lazy).count("\n") == 1
        laid_out = "#" in code or re.search(r",\s*\)$", code) or not one_line
        if isinstance(statement, ast.ImportFrom) and code.endswith(")") and laid_out:
            listing = Listing(source, statement)
            items = [
                item for item, alias in zip(listing.items, statement.names, strict=True) if alias not in self.drops
            ]
            for new in more:
                position = sum(_name_order(item.code) < _name_order(new.name) for item in items)
                items.insert(position, Item(new.entry))
            return listing.holding(items, self.width)
        imports, comment = self.kept(statement) + more, comment_on(source, statement.names[-1])
        lines = import_lines(imports, self.indent, source.indent_step, self.width, comment, lazy=lazy)
        return Splice(*source.lines(statement), lines)


def _module(source: Source, statement: ImportStatement) -> str:
    if isinstance(statement, ast.Import):
        return statement.names[0].name
    package = source.path.removeprefix("src/").split("/")[: -statement.level] if statement.level else []
    return ".".join([*package, *filter(None, [statement.module])])


def _section(source: Source, module: str) -> int:
    """isort's order: the future, the standard library, other projects, this one."""
    package = module.partition(".")[0]
    own = package == source.module.partition(".")[0]
    return 0 if package == "__future__" else 1 if package in sys.stdlib_module_names else 3 if own else 2


def _name_order(name: str) -> tuple[bool, bool, str]:
    """isort's order: constants, classes, the rest."""
    return not (name.isupper() and len(name) > 1), not name[:1].isupper(), name.lower()
