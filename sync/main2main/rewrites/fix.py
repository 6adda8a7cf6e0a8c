"""The answer to one finding while it is being put together. It is applied whole or not at all."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from main2main.changes import Place
from main2main.findings import Finding, Span
from main2main.rewrites.job import Job
from main2main.rewrites.learning.commit import Commit
from main2main.rewrites.text.imports import Import, Need, top_import
from main2main.rewrites.text.names import binders, in_reach
from main2main.rewrites.text.source import Function, Source, Splice
from main2main.rewrites.unsure import Unsure
from main2main.upstream import PACKAGE


@dataclass(frozen=True, slots=True)
class Fallback:
    """One name from a place on each revision. Where a place is missing, the name is None."""

    near: ast.stmt
    old: Import | None
    new: Import | None
    guard: str | None
    comment: str

    @property
    def group(self) -> object:
        return self.near, self.old and self.old.module, self.new and self.new.module, self.guard, self.comment


@dataclass(eq=False)
class Fix:
    job: Job
    finding: Finding
    splices: list[tuple[Source, Splice]] = field(default_factory=list)
    needs: list[tuple[Source, Need]] = field(default_factory=list)
    drops: list[tuple[Source, ast.alias]] = field(default_factory=list)
    fallbacks: list[Fallback] = field(default_factory=list)
    settles: list[tuple[Source, ast.AST]] = field(default_factory=list)
    """Nodes that it puts right along the way, and that may have findings of their own."""
    relies_on: list[tuple[Source, Span]] = field(default_factory=list)
    """Sites that have to be put right as well, or this fix does harm."""
    reserves: list[tuple[Source, ast.AST]] = field(default_factory=list)
    """Nodes that no other fix may change at the same time."""
    is_shim: bool = False
    is_merge: bool = False

    @property
    def source(self) -> Source:
        return self.job.source(self.finding.site.file)

    @property
    def commit(self) -> Commit:
        return self.job.commit(self.finding.cause)

    @property
    def sources(self) -> set[Source]:
        return {source for source, _ in (*self.splices, *self.needs, *self.drops)}

    def node[Node: ast.AST](self, kind: type[Node]) -> Node:
        return self.source.find(self.finding.site.span, kind)

    def definition(self) -> Function:
        node = self.node(ast.stmt)
        if not isinstance(node, Function):
            raise Unsure("it is no plain function")
        return node

    def splice(self, source: Source, *splices: Splice) -> None:
        self.splices += [(source, splice) for splice in splices]

    def drop(self, source: Source, alias: ast.alias) -> None:
        source.lines(source.statement(alias))
        self.drops.append((source, alias))

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """If the block turns out to be unsure, take back what it added and go on after it."""
        parts: tuple[list[Any], ...] = (self.splices, self.needs, self.drops, self.fallbacks, self.settles)
        lengths, is_shim = [len(part) for part in parts], self.is_shim
        try:
            yield
        except Unsure:
            self.is_shim = is_shim
            for part, length in zip(parts, lengths, strict=True):
                del part[length:]

    def refer(self, source: Source, wanted: Import, at: ast.AST, near: ast.stmt | None = None) -> str:
        """What code at that node calls the target, once it is imported: beside `near`, else at the top of the file."""
        for alias in source.aliases:
            present = Import.of(source, alias)
            if self.same(present, wanted) and in_reach(source, alias, at):
                return present.spelling
        if (wanted.name or wanted.alias) and binders(source, wanted.spelling, at):
            if not self.job.step.is_module(wanted.target):
                raise Unsure(f"`{wanted.spelling}` means something else in this file than it does upstream")
            wanted = replace(wanted, alias=wanted.target.replace(".", "_"))
        package = wanted.module.partition(".")[0]
        self.needs.append((source, Need(near or top_import(source, package, at), wanted)))
        return wanted.spelling

    def same(self, one: Import, other: Import) -> bool:
        """Upstream offers many of its names from more than one module."""
        if one.target == other.target:
            return True
        upstream = all(each.module.partition(".")[0] == PACKAGE for each in (one, other))
        return upstream and one.name == other.name != "" and not self.job.step.is_module(one.target)

    def on_release(self, wanted: Import) -> bool:
        """Whether the import works on the release too."""
        release, exists = self.job.release, self.job.analyzer.exists
        if release is None or wanted.module.partition(".")[0] != PACKAGE:
            return True
        return exists(Place(wanted.module, wanted.name), release) or exists(Place(wanted.target), release)
