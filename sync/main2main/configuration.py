"""Lays the command line over `[tool.main2main]`, and refuses what makes no sense before any work starts."""

import ast
import difflib
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from main2main.errors import BadInput
from main2main.settings import FORGES, FORMATS, Settings
from main2main.upstream.sources import is_path

_FIELDS = {"from" if each.name == "start" else each.name.replace("_", "-"): each for each in fields(Settings)}
_CHOICES = {"format": FORMATS, "forge": FORGES}


def load(flags: Mapping[str, Any]) -> Settings:
    """`flags` are those that the user gave, by the names of the fields of `Settings`."""
    settings = Settings(**{**_configured(flags.get("plugin", Path())), **flags})
    _check_template("commit-subject", settings.commit_subject)
    _check_template("title", settings.title)
    if settings.guard is not None:
        _check_guard(settings.guard)
    return settings


def _configured(folder: Path) -> dict[str, Any]:
    path = folder / "pyproject.toml"
    if not path.is_file():
        return {}
    try:
        tools = tomllib.loads(path.read_text("utf-8-sig")).get("tool", {})
        table = tools.get("main2main", {}) if isinstance(tools, dict) else tools
        if not isinstance(table, dict):
            raise ValueError("[tool.main2main] must be a table")
        values = dict(_setting(key, value) for key, value in table.items())
        if len(values) < len(table):
            raise ValueError("[tool.main2main] has a key twice, once with - and once with _")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: {error}") from None

    # A path in the file means the same from any working directory.
    if "plugin" in values:
        values["plugin"] = folder / values["plugin"]
    if is_path(values.get("upstream", "pypi")):
        values["upstream"] = str(folder / Path(values["upstream"]).expanduser())
    return values


def _setting(key: str, value: object) -> tuple[str, Any]:
    field = _FIELDS.get(key.replace("_", "-"))
    if field is None:
        hint = "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(key.lower(), _FIELDS, 1))
        raise ValueError(f"unknown key {key!r} in [tool.main2main]{hint}")

    if isinstance(field.default, bool):
        expected, fits = "true or false", isinstance(value, bool)
    elif isinstance(field.default, tuple):
        expected, fits = "a list of strings", isinstance(value, list) and all(isinstance(each, str) for each in value)
    elif key in _CHOICES:
        expected, fits = f"one of {', '.join(_CHOICES[key])}", value in _CHOICES[key]
    else:
        expected, fits = "a string that is not empty", isinstance(value, str) and bool(value.strip())
    if not fits:
        raise ValueError(f"{key} in [tool.main2main] must be {expected}, not {value!r}")
    return field.name, tuple(value) if isinstance(value, list) else value


def _check_template(name: str, template: str) -> None:
    try:
        template.format_map(dict.fromkeys(("from", "to", "to_sha"), ""))
    except LookupError, ValueError, AttributeError, TypeError:
        raise BadInput(f"{name} may use only {{from}}, {{to}} and {{to_sha}}: {template!r}") from None


def _check_guard(guard: str) -> None:
    try:
        ast.parse(guard.format(release="0.1.0"), mode="eval")
    except LookupError, ValueError, AttributeError, TypeError, SyntaxError:
        raise BadInput(f"guard must be a Python expression, with {{release}} for the version: {guard!r}") from None
