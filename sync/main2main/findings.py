"""A finding is data. Checks make them; rewrites and reports read them."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from main2main.changes import Change
from main2main.upstream import Revision


class Severity(StrEnum):
    BREAK = "break"
    DRIFT = "drift"
    NOTE = "note"


class Kind(StrEnum):
    MODULE_MOVED = "module-moved"
    SYMBOL_MOVED = "symbol-moved"
    SYMBOL_RENAMED = "symbol-renamed"
    SYMBOL_REMOVED = "symbol-removed"
    CALL_PARAM_ADDED = "call-param-added"
    CALL_PARAM_REMOVED = "call-param-removed"
    FIELD_ADDED = "field-added"
    FIELD_REMOVED = "field-removed"
    RETURN_SHAPE = "return-shape"
    ATTRIBUTE_ADDED = "attribute-added"
    ATTRIBUTE_REMOVED = "attribute-removed"
    ATTRIBUTE_RENAMED = "attribute-renamed"
    ATTRIBUTE_TYPE = "attribute-type"
    OVERRIDE_SIGNATURE = "override-signature"
    OVERRIDE_ORPHANED = "override-orphaned"
    ABSTRACT_ADDED = "abstract-added"
    PATCH_TARGET_GONE = "patch-target-gone"
    PATCH_SIGNATURE = "patch-signature"
    BODY_DRIFT = "body-drift"
    BEHAVIOUR = "behaviour"
    REMOVABLE = "removable"
    UNPARSABLE = "unparsable"


class Role(Enum):
    """Which node of the plugin a site spans."""

    IMPORT = auto()  # one `ast.alias` of an import statement
    ATTRIBUTE = auto()  # an `ast.Attribute`, read or assigned, whose last name is the one meant
    STRING = auto()  # a string literal: a dotted or `module:name` path, or the bare name given to `setattr` and its kin
    CALL = auto()  # an `ast.Call`: of the callee itself, or of `functools.partial` on it
    DEFINITION = auto()  # a `def` that overrides, replaces or copies an upstream function
    SETTING = auto()  # the `ast.Name` that the body of a class assigns
    CLASS = auto()  # a `class` statement
    OTHER = auto()


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """As `ast` counts: lines from 1, columns in UTF-8 bytes from 0, and a `def` starts below its decorators."""

    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(frozen=True, slots=True)
class Site:
    file: str
    """Relative to the plugin's root, with forward slashes."""
    line: int
    """Where to look: the start of the span, or the line inside it that matters."""
    span: Span
    role: Role
    scope: str = ""
    """The enclosing `Class.method`, or the definition itself. It names the place while line numbers move."""


@dataclass(frozen=True, slots=True)
class Finding:
    site: Site
    kind: Kind
    severity: Severity
    symbol: str
    """Dotted, as upstream names it before the change."""
    message: str
    """What happened, in one sentence."""
    advice: str = ""
    """What to do, in one sentence."""
    old: str = ""
    """Upstream's form before the change, as code. May span lines."""
    new: str = ""
    cause: Revision | None = None
    change: Change | None = None
    on_release: bool = False
    """The problem is on the release that the plugin also supports, not on the revision checked."""
    accepted: str | None = None
    """The reason in a `# main2main: accept <reason>` comment on the line."""

    @property
    def is_open_break(self) -> bool:
        return self.severity is Severity.BREAK and self.accepted is None

    @property
    def identity(self) -> tuple[str, str, str, str]:
        """The same for one problem before and after edits that move it."""
        return self.site.file, self.site.scope, self.kind, self.symbol
