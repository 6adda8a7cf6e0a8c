"""Moves the pin, and its copies in the files that `pin_also` names."""

import re
from collections.abc import Callable, Mapping, Set

from main2main.errors import BadInput
from main2main.pin import DEFAULT
from main2main.project import Project
from main2main.upstream import Revision

_SHA = re.compile(rb"(?<![0-9A-Za-z])[0-9a-f]{7,64}(?![0-9A-Za-z])")


class Pins:
    def __init__(self, project: Project, read: Callable[[str], bytes | None], tracked: Set[str] | None) -> None:
        """`tracked` is None outside a repository."""
        root = project.plugin.root
        self._pin, self._read = project.pin, read
        self.path = None if self._pin and self._pin.branch else self._pin.path if self._pin else DEFAULT
        """The file that moves. None if the pin is only read."""
        self.leads = self.path is not None and project.settings.start is None
        """The next run starts from wherever this one leaves the pin."""
        self._also: list[str] = []
        for glob in project.settings.pin_also:
            try:
                paths = sorted(path.relative_to(root).as_posix() for path in root.glob(glob) if path.is_file())
            except NotImplementedError, ValueError:
                raise BadInput(f"pin-also takes globs relative to the plugin, not {glob!r}") from None
            paths = [path for path in paths if tracked is None or path in tracked]
            if not paths:
                raise BadInput(f"pin-also {glob!r} matches no file that git tracks in {root}")
            self._also += [path for path in paths if not (root / path).is_symlink()]

    @property
    def paths(self) -> set[str]:
        return {*self._also, *filter(None, [self.path])}

    def moved(self, edited: Mapping[str, bytes | None], old: Revision, new: Revision) -> dict[str, bytes]:
        files = {}
        for path in self._also:
            content = edited.get(path) or self._read(path) or b""
            if (replaced := self._replaced(content, old, new)) != content:
                files[path] = replaced
        if self.path:
            files[self.path] = self._pin.moved(new) if self._pin else f"{new.id}\n".encode()
        return files

    def _replaced(self, content: bytes, old: Revision, new: Revision) -> bytes:
        def respelled(match: re.Match[bytes]) -> bytes:
            """An abbreviation keeps its length."""
            return new.sha[: len(match[0])].encode() if old.sha.encode().startswith(match[0]) else match[0]

        tag = f"v{old.release}".encode()
        # A tag is the pin only where the pin is spelled so. Otherwise it means the release, which is not moving.
        if old.release and (old.id != old.sha or (self._pin and tag in self._pin.content.split())):
            content = re.sub(rb"(?<![\w.])" + re.escape(tag) + rb"(?!\w|[.+-]\w)", new.id.encode(), content)
        return _SHA.sub(respelled, content)
