"""Reads the files that `init` takes hints from."""

from pathlib import Path


def read_text(path: Path) -> str:
    """Empty if there is no such file."""
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
