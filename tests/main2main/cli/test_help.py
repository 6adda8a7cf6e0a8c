import importlib.metadata
import re
import shlex
from dataclasses import fields
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from main2main import configuration
from main2main.cli import main
from main2main.report import json as json_format
from main2main.settings import FORMATS, Settings
from tests.main2main.report.samples import finding

REFERENCE = (Path(__file__).parents[3] / "docs/reference.md").read_text()


def commands(group=main, words=()):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, (*words, name))
        else:
            yield " ".join((*words, name)), command


COMMANDS = dict(commands())
OPTIONS = [option for command in COMMANDS.values() for option in command.params]


def test_every_setting_has_a_flag():
    assert {option.name for option in OPTIONS} == {field.name for field in fields(Settings)}


def test_the_reference_has_a_row_for_every_command_flag_and_format():
    rows = set(re.findall(r"^\| `(shims \w+|[\w-]+)", REFERENCE, re.MULTILINE))
    flags = {option.opts[0] for option in OPTIONS}
    assert {*COMMANDS, *FORMATS} <= rows
    assert flags == {row for row in rows if row.startswith("--")}


def test_the_reference_names_every_key_of_a_finding():
    assert [key for key in json_format.record(finding()) if f"`{key}`" not in REFERENCE] == []


def test_the_configuration_in_the_reference_loads(tmp_path):
    (tmp_path / "pyproject.toml").write_text(re.search(r"```toml\n(.*?)```", REFERENCE, re.DOTALL)[1])
    assert configuration.load({"plugin": tmp_path}).pin_also


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_in_the_help_parse(name):
    page = CliRunner().invoke(main, [*name.split(), "--help"]).stdout
    examples = re.findall(rf"^ +main2main {name}([^>\n]*)", page, re.MULTILINE)
    assert examples
    for flags in examples:
        COMMANDS[name].make_context(name, shlex.split(flags))


def test_version():
    version = importlib.metadata.version("vllm-graft")
    assert CliRunner().invoke(main, ["--version"]).stdout == f"main2main, version {version}\n"


def test_shell_completion():
    asked = {"_MAIN2MAIN_COMPLETE": "bash_complete", "COMP_WORDS": "main2main check --format sa", "COMP_CWORD": "3"}
    assert CliRunner().invoke(main, prog_name="main2main", env=asked).stdout.strip() == "plain,sarif"
