"""Finds the plugin's package, and the Python files around it that have to do with vLLM."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import git

from main2main.errors import BadInput
from main2main.plugin import Plugin
from main2main.upstream import PACKAGE

FILE_LIMIT = 4 * 1024 * 1024
_INSTALLED = {"site-packages", "node_modules", "__pycache__"}
_BUILT = {"build", "dist"}
_NEVER_THE_PACKAGE = {"benchmarks", "docs", "examples", "scripts", "test", "tests", "tools"}
_IMPORTS_UPSTREAM = re.compile(rf"""(?:from|import)\s+{PACKAGE}\b|["']{PACKAGE}\.\w""".encode())


def load_plugin(root: Path, package: str | None = None, exclude: Sequence[str] = ()) -> Plugin:
    """`package` is a name or a folder. `exclude` holds globs of files, or folders, to leave out."""

    def wanted(path: str) -> bool:
        return not any(fnmatchcase(path, glob) or fnmatchcase(path, f"{glob.rstrip('/')}/*") for glob in exclude)

    paths = list(filter(wanted, _python_files(root)))
    folder = _named_package(root, paths, package) if package else _detected_package(root, paths)
    # Git ignores generated modules such as `_version.py`, but the package still imports them.
    files = {path: _read(root, path) for path in _walk(root, folder) if wanted(path)}
    words = PACKAGE.encode(), PurePosixPath(folder).name.encode()
    for path in paths:
        if path not in files and any(word in (content := _read(root, path)) for word in words):
            files[path] = content
    return Plugin(root, folder, dict(sorted(files.items())))


def _python_files(root: Path) -> list[str]:
    options = ("-z", "--cached", "--others", "--exclude-standard", "--deduplicate")
    listed = git.Git(root).ls_files(*options, "--", "*.py", with_exceptions=False).split("\0")[:-1]
    # Git lists nothing outside a repository, and nothing in a folder that one ignores.
    paths = listed or [path for path in _walk(root) if path.partition("/")[0] not in _BUILT]
    ours = (path for path in paths if not path.startswith(f"{PACKAGE}/") and _INSTALLED.isdisjoint(path.split("/")))
    return [path for path in ours if (root / path).is_file() and not (root / path).is_symlink()]


def _walk(root: Path, start: str = "") -> Iterator[str]:
    with os.scandir(root / start) as entries:
        for entry in entries:
            path = f"{start}/{entry.name}".lstrip("/")
            if entry.name.startswith(".") or entry.name in _INSTALLED or entry.is_symlink():
                continue
            if entry.is_dir() and not (root / path / ".git").exists():
                yield from _walk(root, path)
            elif entry.is_file() and entry.name.endswith(".py"):
                yield path


def _read(root: Path, path: str) -> bytes:
    if (root / path).stat().st_size > FILE_LIMIT:
        raise BadInput(f"{path} is larger than the limit of {FILE_LIMIT >> 20} MiB; `--exclude` leaves a file out")
    return (root / path).read_bytes()


def _packages(paths: list[str]) -> list[PurePosixPath]:
    """The top-level packages: in the root, or in a source root such as `src/`."""
    folders = {PurePosixPath(path).parent for path in paths if path.endswith("/__init__.py")}
    return sorted(folder for folder in folders if len(folder.parts) <= 2 and folder.parent not in folders)


def _named_package(root: Path, paths: list[str], package: str) -> str:
    name = package.replace("-", "_")
    nested = [folder.as_posix() for folder in _packages(paths) if folder.name == name]
    for candidate in (package, name, f"src/{name}", *nested):
        folder = (root / candidate).resolve()
        if root in folder.parents and folder.is_dir():
            relative = folder.relative_to(root).as_posix()
            if any(_walk(root, relative)):
                return relative
    raise BadInput(f"no package {package!r} in {root}")


def _detected_package(root: Path, paths: list[str]) -> str:
    def uses_upstream(folder: PurePosixPath) -> bool:
        return any(_IMPORTS_UPSTREAM.search(_read(root, path)) for path in paths if path.startswith(f"{folder}/"))

    if "__init__.py" in paths and not (root / ".git").exists():
        raise BadInput(f"{root} is a package itself: --plugin takes the folder above it")
    packages = [folder for folder in _packages(paths) if _NEVER_THE_PACKAGE.isdisjoint(folder.parts)]
    named = [folder for folder in packages if PACKAGE in folder.name]
    found = named if len(named) == 1 else list(filter(uses_upstream, packages))
    if not found:
        raise BadInput(f"no package that uses {PACKAGE} in {root}: pass --plugin DIR or --package NAME")
    if len(found) > 1:
        raise BadInput(f"several packages use {PACKAGE} ({', '.join(map(str, found))}): choose one with --package")
    return found[0].as_posix()
