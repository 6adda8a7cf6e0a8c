import json
import os
import pty
import subprocess
import sys
from unittest.mock import Mock

import pytest

from main2main import configuration
from main2main.cli import main
from main2main.settings import FORMATS
from tests.main2main.repos import COMMAND, findings, make_plugin, make_upstream, run

LOADER = "def {}(path, device):\n    weights = read(path)\n    return weights.to(device)\n"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.fixture
def repos(tmp_path):
    """Upstream renames a function that the plugin imports."""
    upstream = make_upstream(tmp_path, {"vllm/loader.py": LOADER.format("load")})
    upstream.git("tag", "v1.0.0")
    plugin = make_plugin(tmp_path, {"vllm_toy/worker.py": "from vllm.loader import load\n\nload('a', 'b')\n"}, upstream)
    upstream.commit({"vllm/loader.py": LOADER.format("load_model")}, "Rename load (#12)")
    return plugin, upstream


def command(verb, plugin, upstream, *flags):
    return [*COMMAND, verb, "--plugin", str(plugin.path), "--upstream", str(upstream.path), *flags]


def imported(arguments):
    log = subprocess.run([sys.executable, "-X", "importtime", *arguments[1:]], capture_output=True, text=True).stderr
    assert "Traceback" not in log
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def on_a_terminal(arguments, **environment):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"} | environment
    with subprocess.Popen(arguments, stdout=theirs, stderr=theirs, env=environment), os.fdopen(ours, "rb", 0) as screen:
        os.close(theirs)
        shown = b""
        try:
            while chunk := screen.read(4096):
                shown += chunk
        except OSError:  # how Linux says that the other end has closed
            pass
    return shown.decode()


def test_check_names_the_line_and_the_commit_and_changes_nothing(repos):
    plugin, upstream = repos
    first, *_ = findings("check", plugin, upstream)
    assert (first["file"], first["line"], first["severity"]) == ("vllm_toy/worker.py", 1, "break")
    assert (first["upstream_commit"], first["pull_request"]) == (upstream.head, 12)
    assert plugin.git("status", "--porcelain", "--ignored") == ""


def test_exits_1_only_while_a_break_is_open(repos):
    assert run("check", *repos, "--to", "v1.0.0").exit_code == run("audit", *repos).exit_code == 0
    assert run("check", *repos).exit_code == run("audit", *repos, "--to", "main").exit_code == 1
    assert run("sync", *repos).exit_code == run("check", *repos).exit_code == 0


@pytest.mark.parametrize("pin", ["vllm_commit.txt", ".github/vllm-main-verified.commit"])
def test_check_still_fails_for_a_break_that_an_earlier_sync_went_past(repos, pin):
    plugin, upstream = repos
    plugin.commit({"vllm_commit.txt": None} | {pin: "v1.0.0"})
    upstream.commit({"vllm/loader.py": ""}, "Remove the loader")
    assert run("sync", *repos, "--keep-going").exit_code == 1
    assert plugin.read(pin) == upstream.head
    assert run("check", *repos).exit_code == 1


@pytest.mark.parametrize("format", FORMATS)
def test_every_command_names_its_pin_and_release_in_every_format(repos, format):
    plugin, upstream = repos
    release = upstream.git("rev-parse", "--short=8", "v1.0.0")
    for verb in ("check", "audit", "sync", "shims list", "shims prune --oldest main"):
        result = run(verb, plugin, upstream, "--release", "1.0.0", "--format", format)
        assert result.exit_code in (0, 1), result.stderr
        assert "vllm_commit.txt" in result.stdout.replace("\\", "")
        assert release in result.stdout
        assert "\x1b" not in result.stdout


def test_the_configuration_counts_and_a_flag_overrules_it(repos):
    plugin, upstream = repos
    plugin.commit({"pyproject.toml": "[tool.main2main]\nformat = 'json'\nto = 'v1.0.0'\ndry-run = true"})
    assert json.loads(run("check", *repos).stdout)["findings"] == []
    assert json.loads(run("sync", *repos, "--to", "main").stdout)["diff"]
    assert json.loads(run("sync", *repos, "--to", "main", "--no-dry-run").stdout)["steps"][0]["commit"] == plugin.head
    assert plugin.read("vllm_commit.txt").strip() == upstream.head


def test_from_needs_no_usable_pin(repos):
    repos[0].write({"vllm_commit.txt": "from-another-upstream"})
    assert findings("check", *repos, "--from", "v1.0.0")


@pytest.mark.parametrize(
    ("words", "files", "message"),
    [
        ("check --to nope", {}, "unknown or ambiguous revision 'nope'"),
        ("check --from main --to v1.0.0", {}, "reversed"),
        ("check --release v9", {}, "release: unknown"),
        ("check --package other", {}, "no package 'other'"),
        ("check --plugin absent", {}, "absent is not a folder"),
        ("check --upstream absent", {}, "absent is not a git clone"),
        ("check", {"vllm_commit.txt": None}, "no pin"),
        ("audit", {"vllm_commit.txt": None}, "no pin"),
        ("check", {"vllm_commit.txt": "one\ntwo"}, "vllm_commit.txt must hold one revision"),
        ("check", {"pyproject.toml": "[tool.main2main]\nrelase = 'a'"}, "unknown key"),
        ("shims prune", {}, "--oldest"),
    ],
)
def test_bad_input_gets_exit_2_and_one_line(repos, words, files, message):
    repos[0].write(files)
    verb, dashes, flags = words.partition(" --")
    result = run(verb, *repos, *(dashes + flags).split())
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


@pytest.mark.parametrize(
    ("error", "code"), [(KeyError("ours"), 70), (OSError("disk full"), 2), (KeyboardInterrupt(), 130)]
)
def test_no_failure_passes_for_an_open_break(monkeypatch, capsys, error, code):
    monkeypatch.setattr(configuration, "load", Mock(side_effect=error))
    with pytest.raises(SystemExit) as ended:
        main(["check", "--upstream", "absent"])
    assert ended.value.code == code
    assert str(error) in capsys.readouterr().err


def test_a_file_that_cannot_be_parsed_is_named_and_the_rest_is_checked(repos):
    repos[0].write({"vllm_toy/broken.py": "def ("})
    found = {(each["file"], each["kind"] == "unparsable") for each in findings("check", *repos)}
    assert found == {("vllm_toy/broken.py", True), ("vllm_toy/worker.py", False)}
    assert run("check", *repos, "--to", "v1.0.0").exit_code == 1


def test_annotations_of_a_plugin_in_a_subfolder_are_placed_from_the_top(repos):
    plugin, upstream = repos
    (plugin.path / "toy").mkdir()
    plugin.git("mv", "vllm_toy", "vllm_commit.txt", "toy")
    result = run("check", plugin, upstream, "--plugin", plugin.path / "toy", "--format", "github")
    assert result.stdout.startswith("::error file=toy/vllm_toy/worker.py,line=1,")


def test_a_terminal_gets_a_progress_bar_and_colour_unless_it_wants_none(repos):
    red = "\x1b[31m"
    assert all(part in on_a_terminal(command("check", *repos)) for part in ("━", red, "load_model"))
    assert red not in on_a_terminal(command("check", *repos), NO_COLOR="1")


def test_commands_load_only_what_they_need(repos):
    heavy = {"libcst", "rich", "requests", "tomlkit"}
    assert imported([*COMMAND, "--help"]) & {"click", "git", *heavy} == {"click"}
    repos[0].write({"shims.toml": "format = 1\n"})
    assert imported(command("check", *repos, "--format", "json")) & {"git", *heavy} == {"git"}
