"""Keep pydantic in step. It compiles validators and field types into a class's schema, and into each that embeds it."""

from typing import Any


def refresh(changes: list[tuple[Any, str, Any, Any]]) -> None:
    pass
