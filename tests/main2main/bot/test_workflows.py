"""What CI runs: the action, our own workflows, those that `init` writes, and the pre-commit hook."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from main2main.init import workflow
from main2main.settings import Settings
from tests.main2main.bot.downloads import program
from tests.main2main.bot.scene import Scene

ROOT = Path(__file__).parents[3]


def actionlint(*paths):
    return subprocess.run([program("actionlint"), *paths], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.slow
def test_our_workflows_and_the_action_that_they_use_pass_actionlint():
    paths = sorted(ROOT.glob(".github/workflows/*.yml"))
    assert any("uses: ./\n" in path.read_text() for path in paths)
    done = actionlint(*paths)
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(("forge", "source"), [("github", None), ("gitea", "git+https://example.org/graft@ab")])
def test_the_workflow_that_init_writes_passes_actionlint(tmp_path, forge, source):
    path = tmp_path / "main2main.yml"
    path.write_text(workflow.render(Settings(forge=forge), Path("my plugin"), source, "ruff==0.14.0"))
    done = actionlint(path)
    assert done.returncode == 0, done.stdout


def test_the_action_passes_its_arguments_on(tmp_path):
    scene = Scene.create(tmp_path / "with space", [])
    scene.remove()
    (tmp_path / "main2main").symlink_to(sys.prefix)
    script = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"][-1]["run"]
    arguments = f"--upstream={scene.upstream.path}\n--format=github\n"
    environment = os.environ | {"RUNNER_TEMP": tmp_path, "MAIN2MAIN_COMMAND": "check", "MAIN2MAIN_ARGUMENTS": arguments}
    done = subprocess.run(["bash", "-euc", script], cwd=scene.plugin.path, env=environment, capture_output=True)
    assert done.returncode == 1, done.stderr
    assert b"::error file=vllm_toy/start.py" in done.stdout


def test_the_hook_fails_once_the_pin_passes_a_break(tmp_path):
    scene = Scene.create(tmp_path, [])
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    name, *arguments = shlex.split(hook["entry"])
    command = [Path(sys.executable).with_name(name), *arguments, "--upstream", scene.upstream.path]
    assert subprocess.run(command, cwd=scene.plugin.path).returncode == 0
    scene.plugin.write({"vllm_commit.txt": scene.remove()})
    assert subprocess.run(command, cwd=scene.plugin.path).returncode == 1
