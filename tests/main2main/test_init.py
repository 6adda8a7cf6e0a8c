import json
import tomllib

import pytest
import yaml
from click.testing import CliRunner

from main2main.cli import main
from tests.main2main.repos import Repo

WORKFLOW = ".github/workflows/main2main.yml"
GUARD = """
    import vllm

    def version_at_least(version):
        return vllm.__version__ >= version

    def torch_version_is(version):
        return torch.__version__ == version

    def vllm_version_is(version):
        return vllm.__version__ == version

    OLD = vllm_version_is("0.18.0")
"""
HOOKS = """
    repos:
    # - repo: https://example.org/black
    #   hooks:
    #   - id: black
    - repo: https://example.org/ruff-pre-commit
      rev: v0.14.0
      hooks:
      - id: ruff-check
      - id: ruff-format
"""


def plugin_with(tmp_path, files):
    return Repo.create(tmp_path / "plugin", {"vllm_toy/__init__.py": "import vllm\n", **files})


def init(folder, *flags, exit_code=0):
    result = CliRunner().invoke(main, ["init", "--plugin", str(folder), *flags], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def table(plugin):
    return tomllib.loads(plugin.read("pyproject.toml").lstrip("\ufeff"))["tool"]["main2main"]


def steps(plugin, path=WORKFLOW):
    return yaml.safe_load(plugin.read(path))["jobs"]["adapt"]["steps"]


def install(tmp_path, monkeypatch, record):
    """Leaves what pip records of an installation."""
    installed = tmp_path / "site/vllm_graft-0.1.0.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Name: vllm-graft\nVersion: 0.1.0\n")
    if record:
        (installed / "direct_url.json").write_text(json.dumps(record))
    monkeypatch.syspath_prepend(installed.parent)


def test_it_detects_package_pin_release_guard_and_formatter(tmp_path):
    pins = {".github/vllm-main-verified.commit": "abc\n", ".github/vllm-release-tag.commit": "v0.19.0\n"}
    plugin = plugin_with(tmp_path, {"vllm_toy/compat.py": GUARD, ".pre-commit-config.yaml": HOOKS, **pins})
    init(plugin.path)
    assert table(plugin) == {
        "package": "vllm_toy",
        "pin": ".github/vllm-main-verified.commit",
        "release": ".github/vllm-release-tag.commit",
        "guard": 'vllm_version_is("{release}")',
        "format-with": "ruff format --force-exclude",
    }
    assert steps(plugin)[2]["run"].endswith(" ruff==0.14.0\n")


def test_without_a_release_file_the_guard_s_calls_name_the_release(tmp_path):
    plugin = plugin_with(tmp_path, {"vllm_toy/compat.py": GUARD})
    assert "Write the vLLM commit or tag" in init(plugin.path)
    assert table(plugin)["release"] == "v0.18.0"


@pytest.mark.parametrize(
    ("files", "pin", "release"),
    [
        ({"requirements.txt": "# vllm==0.1.0\nvllm-other==1.0\nvllm==0.18.0\n"}, "v0.18.0", None),
        ({"requirements.txt": b"\xef\xbb\xbfvLLM[audio] >= 0.17\r\n"}, "v0.17.0", "v0.17.0"),
        ({"pyproject.toml": '[project]\ndependencies = ["a", "vllm>=0.10.1.1,<=0.11.0"]\n'}, "v0.11.0", "v0.10.1.1"),
    ],
)
def test_a_missing_pin_comes_from_the_requirement(tmp_path, files, pin, release):
    plugin = plugin_with(tmp_path, files)
    init(plugin.path)
    assert (plugin.read("vllm_commit.txt"), table(plugin).get("release")) == (f"{pin}\n", release)


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"pyproject.toml": "[tool.ruff.lint]\n[tool.black]\n"}, "black"),
        ({".style.yapf": "", "ruff.toml": ""}, "yapf --in-place"),
        ({"pyproject.toml": "[tool.ruff]\n"}, "ruff format --force-exclude"),
        ({"pyproject.toml": "[tool.ruff]\n", ".pre-commit-config.yaml": "- repo: r\n  hooks:\n  - id: ruff\n"}, None),
        ({}, None),
    ],
)
def test_formatters(tmp_path, files, command):
    plugin = plugin_with(tmp_path, files)
    init(plugin.path)
    assert table(plugin).get("format-with") == command


def test_it_only_appends_to_pyproject_in_its_own_line_ends(tmp_path):
    before = '\ufeff[project]\r\nname = "toy"  # ours'
    plugin = plugin_with(tmp_path, {"pyproject.toml": before.encode()})
    init(plugin.path, "--verify", "pytest -k 'a or \"b\"'", "--upstream", "pypi")
    after = plugin.read("pyproject.toml")
    assert after.startswith(before)
    assert after.count("\n") == after.count("\r\n")
    assert table(plugin).items() >= {"verify": "pytest -k 'a or \"b\"'", "upstream": "pypi"}.items()


def test_it_overwrites_nothing(tmp_path):
    files = {"pyproject.toml": "[tool.main2main]\n", WORKFLOW: "mine", "vllm_commit.txt": "v0.1.0"}
    plugin = plugin_with(tmp_path, files | {"requirements.txt": "vllm==0.18.0"})
    assert init(plugin.path, "--verify", "pytest").count("Kept") == 2
    assert not plugin.git("status", "--porcelain")


@pytest.mark.parametrize("pyproject", ["tool = {}\n", "[project\n"])
def test_a_pyproject_that_cannot_be_added_to_is_left_alone(tmp_path, pyproject):
    plugin = plugin_with(tmp_path, {"pyproject.toml": pyproject})
    assert "pyproject.toml" in init(plugin.path, exit_code=2)
    assert not plugin.git("status", "--porcelain")


def test_a_plugin_in_a_subfolder_on_gitea(tmp_path):
    hooks = HOOKS.replace("v0.14.0", "9c89adb  # frozen: v0.14.0")
    files = {"my plugin/vllm_toy/__init__.py": "import vllm\n", ".gitea/keep": "", ".pre-commit-config.yaml": hooks}
    repo = Repo.create(tmp_path / "repo", files)
    init(repo.path / "my plugin")
    install, command = (step["run"] for step in steps(repo, ".gitea/workflows/main2main.yml")[-2:])
    assert "ruff==0.14.0" in install
    assert "--forge gitea" in command
    assert command.endswith("--plugin 'my plugin'\n")


def test_on_gitea_it_does_not_hide_the_workflows_that_run_today(tmp_path):
    plugin = plugin_with(tmp_path, {".github/workflows/ci.yml": ""})
    init(plugin.path, "--forge", "gitea", "--forge-url", "https://git.example.org")
    assert not (plugin.path / ".gitea").exists()
    assert steps(plugin)[-1]["run"].endswith("main2main bot --forge gitea\n")


@pytest.mark.parametrize(
    ("host", "files", "asks"), [("github.com", {".gitea/keep": ""}, False), ("git.example.org", {}, True)]
)
def test_origin_decides_the_forge_or_raises_the_question(tmp_path, host, files, asks):
    plugin = plugin_with(tmp_path, files)
    plugin.git("remote", "add", "origin", f"git@{host}:acme/toy.git")
    assert ("--forge gitea" in init(plugin.path)) == asks
    assert "--forge github" in steps(plugin)[-1]["run"]


def test_from_takes_the_place_of_a_pin_on_a_branch_but_overwrites_no_file(tmp_path):
    plugin = plugin_with(tmp_path, {})
    plugin.git("branch", "vllm/last-good-commit")
    init(plugin.path, "--from", "v0.18.0")
    assert table(plugin)["pin"] == "vllm_commit.txt"
    assert "--from v0.19.0 was not used" in init(plugin.path, "--from", "v0.19.0")
    assert plugin.read("vllm_commit.txt") == "v0.18.0\n"


def test_outside_a_repository(tmp_path):
    assert "git repository" in init(tmp_path, exit_code=2)


@pytest.mark.parametrize(
    ("record", "source"),
    [
        (
            {"url": "https://example.org/g", "vcs_info": {"vcs": "git", "commit_id": "ab"}},
            "git+https://example.org/g@ab",
        ),
        ({"url": "https://example.org/g.whl", "archive_info": {}}, "https://example.org/g.whl"),
        ({"url": "file:///src/g", "vcs_info": {"vcs": "git", "commit_id": "ab"}}, None),
        (None, None),
    ],
)
def test_the_workflow_installs_from_where_this_copy_came_or_asks(tmp_path, monkeypatch, record, source):
    install(tmp_path, monkeypatch, record)
    plugin = plugin_with(tmp_path, {})
    for _ in ("first", "again"):
        assert ("Fill in MAIN2MAIN_SOURCE" in init(plugin.path)) == (source is None)
    assert steps(plugin)[2]["env"] == {"MAIN2MAIN_SOURCE": source or ""}


def test_a_copy_installed_from_a_clone_names_the_clone_s_published_commit(tmp_path, monkeypatch):
    clone = Repo.create(tmp_path / "my clone", {})
    published = clone.head
    clone.git("remote", "add", "origin", "https://user:secret@example.org/acme/graft.git")
    clone.git("update-ref", "refs/remotes/origin/HEAD", published)
    clone.commit(subject="Not pushed")
    install(tmp_path, monkeypatch, {"url": clone.path.as_uri(), "dir_info": {"editable": True}})
    plugin = plugin_with(tmp_path, {})
    init(plugin.path)
    assert steps(plugin)[2]["env"] == {"MAIN2MAIN_SOURCE": f"git+https://example.org/acme/graft@{published}"}
