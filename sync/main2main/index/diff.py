"""The changed lines between two revisions, and the names that they are about."""

import re
from dataclasses import dataclass, field
from functools import cached_property

HUNK_HEADER = r"^[[:space:]]*((class|def|async def) .*)$"
"""For git: by default it heads a hunk inside a method with the class."""

_SEPARATORS = bytes(code if chr(code).isalnum() or code == ord("_") or code > 127 else ord(" ") for code in range(256))
_DEFINITION = re.compile(r"(?:def|class) (\w+)")
_FUNCTION = re.compile(r"def (\w+)")
_SETS = re.compile(r"\n([-+]) +self\.(\w+)(?::| =)")
_BOUND = re.compile(r"""\n- *+(?:(?:self|cls)\.|["'])?(\w++)(?:["']?: | = |["']?,?(?=\n)| as )""")
_BINDS_SEVERAL = re.compile(
    r"\n- *+((?:from |import |lazy |(?:el)?if name |self\.register_|setattr|\(?[\w.]++, [^=\n]*+= ).*)"
)
_WRAPS = re.compile(r"\.(?<!self\.)(\w++) = \[(\w+)\]\n")


def words_in(text: str) -> set[str]:
    return set(text.encode().translate(_SEPARATORS).decode().split())


@dataclass(frozen=True)
class Diff:
    hunks: dict[str, str]
    """By file, without context."""
    backwards: bool = False
    _touching: dict[str, list[str]] = field(default_factory=dict, init=False)

    def removed(self, path: str) -> list[str]:
        return self._lines(path, "+" if self.backwards else "-")

    def added(self, path: str) -> list[str]:
        return self._lines(path, "-" if self.backwards else "+")

    def _lines(self, path: str, sign: str) -> list[str]:
        return [line[1:].strip() for line in self.hunks.get(path, "").split("\n") if line.startswith(sign)]

    @cached_property
    def _vocabulary(self) -> tuple[set[str], dict[str, str]]:
        """All words, and each file's as one string: as sets they would take ten times the memory."""
        every, by_file = set[str](), {}
        for path, hunks in self.hunks.items():
            words = words_in(hunks)
            every |= words
            by_file[path] = f" {' '.join(words)} "
        return every, by_file

    @property
    def words(self) -> set[str]:
        return self._vocabulary[0]

    def touching(self, word: str) -> list[str]:
        """The files that have the whole word. For only a few words, `containing` is quicker."""
        if word not in self._touching:
            spaced, files = f" {word} ", self._vocabulary[1] if word in self.words else {}
            self._touching[word] = [path for path, words in files.items() if spaced in words]
        return self._touching[word]

    @cached_property
    def _old_files(self) -> dict[str, str]:
        return {path: hunks for path, hunks in self.hunks.items() if not hunks.startswith("@@ -0,0 ")}

    def containing(self, text: str) -> list[str]:
        return [path for path, hunks in self.hunks.items() if text in hunks]

    @cached_property
    def edited(self) -> dict[str, dict[str, list[str]]]:
        """For each function's name: by file, the hunks that are inside it or that remove it."""
        found: dict[str, dict[str, list[str]]] = {}
        for path, hunks in self._old_files.items():
            for hunk in hunks.split("\n@@"):
                for name in _FUNCTION.findall(hunk):
                    found.setdefault(name, {}).setdefault(path, []).append(hunk)
        return found

    @cached_property
    def unset(self) -> dict[str, list[str]]:
        """For each attribute, the files in which a line that assigns it on `self` went and none came."""
        found: dict[str, list[str]] = {}
        for path, hunks in self._old_files.items():
            signed = set(_SETS.findall(hunks))
            for name in {name for sign, name in signed if sign == "-" and ("+", name) not in signed}:
                found.setdefault(name, []).append(path)
        return found

    @cached_property
    def redefined(self) -> set[str]:
        """Every name whose definition, import or assignment may have changed, and then some."""
        text = "".join(self._old_files.values())
        several = words_in(" ".join(_BINDS_SEVERAL.findall(text)))
        return {*_DEFINITION.findall(text), *_BOUND.findall(text), *several}

    @cached_property
    def unwrapped(self) -> dict[str, list[tuple[str, str]]]:
        """For each attribute that a changed line sets to `[value]` on another object: the file and the value."""
        found: dict[str, list[tuple[str, str]]] = {}
        for path, hunks in self._old_files.items():
            for name, value in _WRAPS.findall(hunks) if " = [" in hunks else ():
                found.setdefault(name, []).append((path, value))
        return found
