import json
import re
from importlib.metadata import entry_points, version

import pytest
from click.testing import CliRunner

from graft import cli

PLUGIN = """
    from graft import Registry

    patches = Registry("toy", upstream="up")
    patches.edit("up.m:f", old="1", new="2", why="Two [bold]is[/bold] better.", versions=">=2", until="https://x.test/7")
    patches.replace("up.m:g", by=print, why="Long gone.", versions="<2")
"""
BROKEN = """
    patches.replace("up.moved:f", by=print, why="Its module moved.")
    patches.replace("up.m:ff", by=print, why="It was renamed.")
"""


@pytest.fixture
def graft(world, monkeypatch):
    world.write("up.m", "print('a log line')\ndef f(): return 1")
    world.write("plugin", PLUGIN)
    world.install("up", "2.0")
    world.install("toy", entry_points="[graft.registries]\ntoy = plugin:patches")
    monkeypatch.setattr(cli, "entry_points", lambda group: entry_points(group=group, name="toy"))
    return lambda *arguments, **options: CliRunner().invoke(cli.main, arguments, catch_exceptions=False, **options)


def test_status_shows_why_versions_and_until_on_one_line_in_a_pipe(graft):
    result = graft("status")
    assert result.exit_code == 0
    assert "toy: 1 pending, 1 skipped" in result.stdout
    assert re.search(
        r"pending +edit +up.m:f +Two \[bold\]is\[/bold\] better. +for up>=2; until https://x.test/7", result.stdout
    )
    assert "up 2.0 is outside <2" in result.stdout
    assert "a log line" not in result.output
    assert "\x1b" not in result.stdout


def test_a_terminal_gets_colour_unless_told_otherwise(graft):
    terminal = {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": None}
    assert "\x1b[33m" in graft("status", env=terminal).stdout
    assert "\x1b[33m" not in graft("status", env=terminal | {"NO_COLOR": "1"}).stdout


def test_doctor_applies_the_patches_and_keeps_stdout_for_the_report(graft):
    result = graft("doctor", "--format", "json")
    first, second = json.loads(result.stdout)["patches"]
    assert (result.exit_code, first["state"], second["state"]) == (0, "applied", "skipped")
    assert (first["registry"], first["versions"], first["until"]) == ("toy", {"up": ">=2"}, "https://x.test/7")
    assert first["declared"].endswith("plugin.py:5")


def test_doctor_fails_each_patch_that_can_never_apply(world, graft):
    world.write("plugin", PLUGIN + BROKEN)
    result = graft("doctor", "toy")
    assert result.exit_code == 1
    assert "toy: 1 applied, 1 skipped, 2 failed" in result.stdout
    assert "cannot patch up.moved:f: up.moved cannot be imported: ModuleNotFoundError" in result.stdout
    assert "did you mean 'f'?" in result.stdout


@pytest.mark.parametrize(("source", "cause"), [("1 / 0", "ZeroDivisionError"), ("patches = 3", "not a Registry")])
def test_a_registry_that_does_not_load_fails_and_hides_no_other(world, graft, source, cause):
    world.write("broken", source)
    result = graft("doctor", "broken:patches", "toy")
    assert result.exit_code == 1
    assert cause in result.stdout
    assert "toy: 1 applied" in result.stdout


def test_a_missing_upstream_is_the_first_thing_said(world, graft):
    world.write("lonely", PLUGIN.replace('upstream="up"', 'upstream="absent"'))
    assert graft("status", "lonely:patches").output.startswith("absent, which toy patches, is not installed.\n")
    assert not graft("status").stderr


def test_it_runs_as_a_module(world):
    script = "import runpy\nrunpy.run_module('graft', run_name='__main__')"
    assert world.run(script, "--help").stdout.startswith("Usage: graft ")


def test_an_unknown_name_is_bad_input(graft):
    result = graft("status", "tyo")
    assert (result.exit_code, "installed: toy" in result.stderr) == (2, True)


def test_version_help_and_completion(graft):
    assert version("vllm-graft") in graft("--version").stdout
    assert all("Examples:" in graft(*command, "--help").stdout for command in ([], *zip(cli.main.commands)))
    assert "_GRAFT_COMPLETE" in graft("completion", "zsh").stdout
    request = {"_GRAFT_COMPLETE": "bash_complete", "COMP_WORDS": "graft doctor t", "COMP_CWORD": "2"}
    assert graft(env=request, prog_name="graft").stdout == "plain,toy\n"


def test_status_of_the_installed_registries_needs_neither_torch_nor_vllm(world):
    script = "import sys\nsys.modules.update(torch=None, vllm=None, triton=None)\nfrom graft.cli import main\nmain()"
    records = json.loads(world.run(script, "status", "--format", "json").stdout)["patches"]
    assert records
    assert [record["reason"] for record in records if record["state"] == "failed"] == []
