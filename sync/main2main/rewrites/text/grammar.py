"""Which Python a file needs. A plugin runs wherever vLLM does, and that may be an older Python than this tool's."""

import ast
import io
import sys
import tokenize
from contextlib import suppress

from main2main.rewrites.text.source import Source, is_lazy

OLDEST = (3, 11)
"""That vLLM supports."""


def oldest_python(source: Source) -> tuple[int, int]:
    if any(map(_is_from_3_15, ast.walk(source.tree))):
        return 3, 15
    for minor in range(OLDEST[1] + _needs_new_f_strings(source.text), sys.version_info.minor):
        with suppress(SyntaxError):
            ast.parse(source.text, feature_version=(3, minor))
            return 3, minor
    return sys.version_info[:2]


def _is_from_3_15(node: ast.AST) -> bool:
    """`feature_version` lets these pass: a lazy import, and unpacking in a comprehension."""
    unpacks = isinstance(getattr(node, "elt", None), ast.Starred) or (isinstance(node, ast.DictComp) and not node.value)
    return unpacks or is_lazy(node)


def _needs_new_f_strings(text: str) -> bool:
    """Before 3.12 an f-string was first read as a plain string, which `feature_version` does not imitate."""
    quotes: list[str] = []
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.FSTRING_END:
            quotes.pop()
        # The f-strings in whose braces it stands.
        for quote in quotes[:-1] if token.type == tokenize.FSTRING_MIDDLE else quotes:
            breaks_line = len(quote) == 1 and "\n" in token.string
            if breaks_line or quote in token.string or "\\" in token.string or token.type == tokenize.COMMENT:
                return True
        if token.type == tokenize.FSTRING_START:
            quotes.append(token.string.lstrip("fFrR"))
    return False
