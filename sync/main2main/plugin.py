"""The plugin's Python files, held in memory so that a step can be tried before anything is written."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath


@dataclass(frozen=True, slots=True)
class Plugin:
    root: Path
    package_dir: str
    """Relative to the root: `vllm_ascend`, or `src/vllm_ascend`."""
    files: Mapping[str, bytes]
    """The package and the Python files around it (tests, examples), by relative path, as they are on disk."""

    @property
    def package(self) -> str:
        return PurePosixPath(self.package_dir).name

    def with_files(self, changed: Mapping[str, bytes]) -> Plugin:
        return replace(self, files={**self.files, **changed})
