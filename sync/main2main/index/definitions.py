"""Modules, classes and functions, each parsed no further than it is asked about."""

import ast
import functools
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, cast

from main2main.index import outline, terms
from main2main.index.conditions import UNDECIDED, Condition, Guard
from main2main.index.diff import words_in
from main2main.index.reader import Binding, Def, Reader
from main2main.index.terms import UNKNOWN, Term, step
from main2main.signature import Signature

_ACCESSORY = re.compile(r"^[ \t]*@(?:(?:typing\.)?overload|\w+\.(?:setter|deleter|register))\b", re.MULTILINE)
# Apart, each pattern starts with a literal, which makes the search several times quicker.
_MAY_STORE = [
    re.compile(r"self\.(\w++)(?=\s*(?::|=[^=])|(?:,\s*[\w.*]*+){0,100}+\s*\)? = )"),
    re.compile(r"cls\.(\w++)(?=\s*(?::|=[^=]))"),
    re.compile(r"""register_\w{1,40}\(\s*["'](\w+)"""),
    re.compile(r"""setattr\(\s*self,\s*["'](\w+)"""),
]
_LONG, _MANY = 200_000, 500
"""A source of more characters, or statements, gets an index. A smaller one is quicker searched for each name."""


class Entry(NamedTuple):
    """All that one scope binds to one name."""

    definitions: tuple[tuple[Class | Function, Guard], ...] = ()
    bindings: tuple[Binding, ...] = ()


@dataclass(frozen=True, eq=False)
class Source:
    term: Term
    text: str = field(repr=False)
    package: Term = field(repr=False)
    enclosing: Mapping[str, Term] = field(default_factory=dict, repr=False)
    """The variables of the function that it is nested in."""

    @property
    def module(self) -> Term:
        return self.term.partition(".")[0]

    @property
    def name(self) -> str:
        return terms.leaf(self.term)

    @cached_property
    def is_upstream(self) -> bool:
        return terms.is_upstream(self.term)

    def mentions(self, name: str) -> bool:
        return name in (self._words if len(self.text) > _LONG else self.text)

    @cached_property
    def _words(self) -> set[str]:
        return words_in(self.text) | {"*"}

    def line_with(self, words: str) -> str:
        """The first one, for quoting."""
        found = re.search(rf".*{re.escape(words)}\b.*", self.text)
        return found[0].strip() if found else ""

    def reader(self, scope: Term = UNKNOWN, owner: Term = UNKNOWN) -> Reader:
        return Reader(self.module, self.package, scope or self.term, self.enclosing, owner)

    def entries_of(self, reader: Reader, enclosing: Mapping[str, Term]) -> dict[str, Entry]:
        """What a reader has found in this source."""
        entries = {name: Entry((), tuple(bindings)) for name, bindings in reader.bindings.items()}
        lines = self.text.split("\n") if reader.definitions else []
        for node, guard in reader.definitions:
            first = min(each.lineno for each in (node, *node.decorator_list))
            text = "\n".join(lines[first - 2 : (node.end_lineno or first) - 1]) + "\n"
            kind = Class if isinstance(node, ast.ClassDef) else Function
            definitions, bindings = entries.get(node.name, Entry())
            made = kind(step(reader.scope, node.name), text, self.package, enclosing)
            entries[node.name] = Entry((*definitions, (made, guard)), bindings)
        return entries


class Statement(Source):
    """A statement of a module or class that is not a definition. Its term is that of the scope."""

    @property
    def nodes(self) -> list[ast.stmt]:
        return outline.parse(self.text)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        reader = self.reader()
        reader.block(self.nodes)
        return self.entries_of(reader, self.enclosing)


class Scope(Source):
    """A module or a class."""

    @property
    def body(self) -> str:
        return self.text

    @cached_property
    def _outline(self) -> tuple[dict[str, Class | Function], list[Statement]]:
        definitions: dict[str, Class | Function] = {}
        statements: list[Statement] = []
        for text in outline.statements(self.body):
            if match := outline.DEFINES.match(text):
                if match[2] not in definitions or not _ACCESSORY.search(match[0]):
                    term = step(self.term, match[2])
                    is_class = match[1] == "class"
                    definitions[match[2]] = (
                        self._part(Class, term, text) if is_class else self._part(Function, term, text)
                    )
            elif text.lstrip()[:1] not in "\"'":
                statements.append(self._part(Statement, self.term, text))
        return definitions, statements

    def _part[Part: Source](self, kind: type[Part], term: Term, text: str) -> Part:
        if self.enclosing:
            return kind(term, text, self.package, self.enclosing)
        return cast(Part, _shared(kind.__name__, term, text, self.package))

    @property
    def definitions(self) -> dict[str, Class | Function]:
        """Those that are not inside an `if` or `try`."""
        return self._outline[0]

    @property
    def statements(self) -> list[Statement]:
        return self._outline[1]

    @cached_property
    def _entries(self) -> dict[str, Entry | None]:
        return {}

    @cached_property
    def _statements_by_name(self) -> dict[str, list[Statement]]:
        found: dict[str, list[Statement]] = {}
        for statement in self.statements:
            for name in statement.entries:
                found.setdefault(name, []).append(statement)
        return found

    def get(self, name: str) -> Entry | None:
        if name not in self._entries:
            self._entries[name] = self._find(name) if self.mentions(name) else None
        return self._entries[name]

    def _find(self, name: str) -> Entry | None:
        if definition := self.definitions.get(name):
            return Entry(((definition, ()),))
        statements = self._statements_by_name.get(name, []) if len(self.statements) > _MANY else self.statements
        found = [each.entries[name] for each in statements if each.mentions(name) and name in each.entries]
        if not found:
            return None
        definitions = tuple(definition for each in found for definition in each.definitions)
        return Entry(definitions, tuple(binding for each in found for binding in each.bindings))

    @cached_property
    def names(self) -> set[str]:
        """What it binds itself, leaving out imports."""
        bound = {
            name
            for statement in self.statements
            if not statement.text.startswith(("import ", "from "))
            for name, entry in statement.entries.items()
            if entry.definitions or not all(binding.imported for binding in entry.bindings)
        }
        return bound | self.definitions.keys()


class Module(Scope):
    @cached_property
    def star_imports(self) -> list[Term]:
        entry = self.get("*") if "import *" in self.text else None
        return [binding.values[0].removesuffix(".*") for binding in entry.bindings] if entry else []

    def reader_at(self, line: int) -> Reader:
        """One that knows the names in scope at a line of the module."""
        reader, body = self.reader(), outline.parse(self.text)
        reader.block([node for node in body if isinstance(node, ast.Import | ast.ImportFrom)])
        while inner := [each for node in body for each in _definitions_around(node, line + 1)][:1]:
            node, body = inner[0], inner[0].body
            term = step(reader.scope, node.name)
            if isinstance(node, ast.ClassDef):
                reader = Reader(self.module, self.package, term, reader.visible, term)
            else:
                reader = Reader(self.module, self.package, step(term, terms.LOCALS), reader.visible, reader.owner)
                reader.enter(node)
                reader.block([each for each in body if each.lineno <= line + 1])
        return reader

    def functions(self) -> Iterator[Function]:
        for definition in self.definitions.values():
            if isinstance(definition, Function):
                yield definition
            else:
                yield from definition.methods


class Definition(Source):
    @cached_property
    def _header_end(self) -> int | None:
        return outline.header_end(self.text)

    @cached_property
    def header(self) -> Def | ast.ClassDef:
        end = self._header_end
        return _definition(self.text if end is None else f"{self.text[:end]}{outline.indent_of(self.text)}  pass\n")

    @cached_property
    def decorators(self) -> list[str]:
        """Their last names, without arguments."""
        return [name.rpartition(".")[2] for name in re.findall(r"(?m)^[ \t]*@([\w.]+)", self.text[: self._header_end])]

    @property
    def body(self) -> str:
        if self._header_end is None:
            return "".join(f"{ast.unparse(statement)}\n" for statement in self.header.body)
        return self.text[self._header_end :]

    @property
    def source(self) -> str:
        lines = self.text.split("\n")
        while lines[-1].lstrip()[:1] in "#":
            lines.pop()
        return textwrap.dedent("\n".join(lines) + "\n")


class Class(Definition, Scope):
    @cached_property
    def bases(self) -> list[Term]:
        reader = self.reader()
        written = getattr(self.header, "bases", [])
        return [reader.value(base.value if isinstance(base, ast.Subscript) else base) for base in written]

    @cached_property
    def methods(self) -> list[Function]:
        """The constructor first."""
        found = [each for each in self.definitions.values() if isinstance(each, Function)]
        return sorted(found, key=lambda method: method.name != "__init__")

    @cached_property
    def storers(self) -> dict[str, list[Function]]:
        """For each attribute, the methods that look as if they assign it."""
        found: dict[str, list[Function]] = {}
        for method in self.methods:
            for name in method.may_store:
                found.setdefault(name, []).append(method)
        return found

    def setters(self, name: str) -> list[Function]:
        """Those of the `storers` that do assign it."""
        return [method for method in self.storers.get(name, ()) if name in method.stores]


class Function(Definition):
    @property
    def node(self) -> Def | ast.ClassDef:
        return _definition(self.text)

    @cached_property
    def signature(self) -> Signature:
        return Signature(()) if isinstance(self.header, ast.ClassDef) else Signature.of(self.header.args)

    def takes_as(self, other: Function) -> bool:
        """The two spell their parameters alike, as most overrides and their bases do: neither needs parsing."""
        return self._parameters == other._parameters

    @cached_property
    def parameter_words(self) -> set[str]:
        """The names of the parameters, and perhaps a few more."""
        return set(re.findall(r"[(,*](\w+)", self._parameters))

    @cached_property
    def _parameters(self) -> str:
        named = outline.DEFINES.match(self.text)
        header = self.text[named.end() if named else 0 : self._header_end]
        return "".join(outline.code_only(header).split()).replace(",)", ")")

    @property
    def returns(self) -> ast.expr | None:
        return getattr(self.header, "returns", None)

    @cached_property
    def results(self) -> list[Term]:
        return self.reader().alternatives(self.returns)

    @property
    def is_async(self) -> bool:
        return isinstance(self.header, ast.AsyncFunctionDef)

    @cached_property
    def is_property(self) -> bool:
        return any(name.endswith("property") for name in self.decorators)

    @property
    def code(self) -> list[ast.stmt]:
        """The body without its docstring."""
        return self.node.body[1:] if ast.get_docstring(self.node, clean=False) is not None else self.node.body

    @cached_property
    def only_raises(self) -> bool:
        return "raise " in self.text and len(self.code) == 1 and isinstance(self.code[0], ast.Raise)

    @cached_property
    def may_store(self) -> set[str]:
        return {name for pattern in _MAY_STORE for name in pattern.findall(self.text)}

    def _read(self) -> Reader:
        parent = self.term.rpartition(".")[0]
        is_method = "." in parent and not parent.endswith(terms.LOCALS)
        reader = self.reader(step(self.term, terms.LOCALS), parent if is_method else UNKNOWN)
        if not isinstance(self.node, ast.ClassDef):
            reader.enter(self.node)
            reader.block(self.node.body)
        return reader

    @cached_property
    def stores(self) -> dict[str, list[Binding]]:
        return self._read().stores

    @cached_property
    def locals(self) -> dict[str, Entry]:
        reader = self._read()
        return self.entries_of(reader, reader.visible)

    @cached_property
    def truth(self) -> Condition:
        """The test that the function wraps, if that is all that it does."""
        match self.code:
            case [*before, ast.Return(ast.expr() as test)] if all(isinstance(each, _SETUP) for each in before):
                return self._read().condition(test)
        return UNDECIDED


_SETUP = (ast.Import, ast.ImportFrom, ast.Assign)


@functools.cache
def _shared(kind: str, term: Term, text: str, package: Term) -> Source:
    """One object for one text, so that it is parsed once and "unchanged" is `is`."""
    return {"Class": Class, "Function": Function, "Statement": Statement}[kind](term, text, package)


def _definitions_around(node: ast.AST, line: int) -> Iterator[Def | ast.ClassDef]:
    if isinstance(node, Def | ast.ClassDef):
        if node.lineno < line <= (node.end_lineno or 0):
            yield node
    elif not isinstance(node, ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _definitions_around(child, line)


@functools.lru_cache(maxsize=128)  # Trees are large, and what is asked of them is kept.
def _definition(text: str) -> Def | ast.ClassDef:
    match outline.parse(text):
        case [ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() as node]:
            return node
    # Syntax newer than this Python: a definition about which nothing can be held against its users.
    return _definition("def unreadable(*args, **kwargs): ...")
