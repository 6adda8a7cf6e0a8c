"""The bot against a real Gitea."""

import itertools
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

import pytest
import requests
import yaml

from main2main.steps.walk import sync
from tests.main2main.bot import gitea_server
from tests.main2main.bot.gitea_server import Gitea, eventually
from tests.main2main.bot.scene import WORKER, Scene
from tests.main2main.repos import COMMAND, Repo, run

pytestmark = pytest.mark.slow
_numbers = itertools.count()


@dataclass
class Maintainer:
    """A person, with a repository on Gitea and a clone of it."""

    gitea: Gitea
    name: str
    clone: Repo

    def api(self, method, path, **fields):
        return self.gitea.api(method, f"/repos/{self.name}{path}", **fields)

    def pulls(self, state="open"):
        return self.api("GET", f"/pulls?state={state}")

    def check_out(self, branch="main2main"):
        self.clone.git("fetch", "-q", self.gitea.push_url(self.name), branch)
        self.clone.git("checkout", "-q", "--detach", "FETCH_HEAD")
        return self.clone.head

    def push(self, branch="main2main"):
        self.clone.git("push", "-q", self.gitea.push_url(self.name), f"+HEAD:refs/heads/{branch}")
        return self.clone.head

    def commit(self, files, branch="main2main"):
        self.check_out(branch)
        self.clone.commit(files)
        return self.push(branch)

    def wait_for_pull_request(self, number):
        """It follows its branch in the background, and can lose the later of two quick pushes."""
        tip = self.check_out()
        eventually(lambda: self.check_out(f"refs/pull/{number}/head") == tip)

    def merge(self, number, style):
        self.wait_for_pull_request(number)
        eventually(lambda: self.api("POST", f"/pulls/{number}/merge", Do=style) is None)


@pytest.fixture(scope="module")
def gitea():
    with gitea_server.serve() as server:
        yield server


@pytest.fixture
def scene(gitea, tmp_path, monkeypatch):
    monkeypatch.setenv("MAIN2MAIN_TOKEN", gitea.token("main2main", "write:repository"))
    return Scene.create(tmp_path, ["--forge", "gitea"])


@pytest.fixture
def person(gitea, scene, tmp_path):
    name = gitea.api("POST", "/user/repos", name=f"toy{next(_numbers)}")["full_name"]
    person = Maintainer(gitea, name, Repo.create(tmp_path / "person", {}))
    person.api("PUT", "/collaborators/main2main", permission="write")
    scene.plugin.git("remote", "add", "origin", f"{gitea.url}/{name}.git")
    scene.plugin.git("push", "-q", gitea.push_url(name), "main")
    eventually(lambda: not person.api("GET", "")["empty"])
    return person


def test_one_pull_request_is_kept_current(scene, person):
    start, home = scene.upstream.head, scene.plugin.head
    assert "Nothing new" in scene.bot()
    assert not person.pulls()

    first = scene.rename()
    scene.bot()
    (pull,) = person.pulls()
    assert (pull["title"], pull["draft"]) == (f"Adapt to vLLM ({start[:8]}...{first[:8]})", False)
    tip = person.check_out()
    assert "Signed-off-by" in person.clone.git("log", "-1")
    assert "Nothing new" in scene.bot("--format", "markdown")
    assert person.check_out() == tip

    removal, last = scene.remove(), scene.rename("align")
    scene.bot()
    (pull,) = person.pulls("all")
    assert (pull["title"], pull["draft"]) == (f"WIP: Adapt to vLLM ({start[:8]}...{last[:8]})", True)
    assert all(word in pull["body"] for word in (start[:8], removal[:8], last[:8], "- [ ]", "warm_up", "pad"))
    person.check_out()
    assert "align(5, 4)" in person.clone.read(WORKER)
    assert person.clone.read("vllm_commit.txt").strip() == last

    scene.revert_removal()
    scene.bot()
    assert [pull["draft"] for pull in person.pulls("all")] == [False]
    assert (scene.plugin.git("branch", "--show-current"), scene.plugin.head) == ("main", home)
    assert not scene.plugin.git("status", "--porcelain")


def test_a_person_s_fix_is_kept_and_makes_it_ready_and_after_the_merge_it_starts_afresh(scene, person):
    scene.remove()
    scene.bot()
    person.commit({"NOTES": "Looking into it.\n"})
    scene.bot()
    (pull,) = person.pulls()
    assert pull["draft"]
    assert pull["body"].count("Still open") == 1

    person.wait_for_pull_request(1)
    fix = person.commit({"vllm_toy/start.py": "START = None\n"})
    scene.rename()
    assert "A person has committed" in scene.bot()
    (pull,) = person.pulls()
    assert (person.check_out(), pull["draft"]) == (fix, False)
    assert "Still open" not in pull["body"]

    person.merge(pull["number"], "squash")
    scene.bot()
    (second,) = person.pulls()
    base = person.check_out("main")
    person.check_out()
    assert second["number"] != pull["number"]
    assert person.clone.git("merge-base", "HEAD", base) == base
    assert "round_up(5, 4)" in person.clone.read(WORKER)


def test_an_amended_commit_is_a_person_s_and_a_break_that_it_brings_back_is_open(scene, person):
    scene.rename()
    scene.bot()
    person.check_out()
    person.clone.write({WORKER: "from vllm.tools import pad\n"})
    person.clone.git("commit", "-qa", "--amend", "--no-edit")
    amended = person.push()
    scene.rename("align")
    scene.bot()
    (pull,) = person.pulls()
    assert (person.check_out(), pull["draft"], pull["body"].count("Still open")) == (amended, True, 1)


def test_a_commit_pushed_after_the_merge_is_kept(scene, person):
    scene.rename()
    scene.bot()
    person.merge(1, "merge")
    late = person.commit({"NOTES": "One more thing.\n"})
    scene.rename("align")
    assert "delete the branch" in scene.bot(exit_code=2)
    assert person.check_out() == late


def test_a_commit_pushed_during_the_run_is_kept(scene, person, gitea):
    scene.rename()
    scene.bot()
    person.check_out()
    theirs = person.clone.commit({"NOTES": "Mine.\n"})
    push = ["git", "-C", str(person.clone.path), "push", "-q", gitea.push_url(person.name), "HEAD:main2main"]
    scene.rename("align")
    assert "during this run" in scene.bot("--verify", shlex.join(push))
    assert person.check_out() == theirs


def test_a_pull_request_is_not_withdrawn_over_a_commit_pushed_during_the_run(scene, person, gitea):
    end = scene.rename()
    scene.bot()
    person.commit({WORKER: "", "vllm_commit.txt": f"{end}\n"}, "main")
    person.check_out()
    person.clone.commit({"NOTES": "Mine.\n"})

    def sync_meanwhile(project):
        person.push()
        return sync(project)

    with mock.patch("main2main.bot.run.sync", sync_meanwhile):
        assert "during this run" in scene.bot()
    assert person.pulls()


def test_what_a_person_writes_in_the_body_during_the_run_is_kept(scene, person):
    scene.remove()
    scene.bot()
    person.commit({"NOTES": "Looking into it.\n"})

    def sync_meanwhile(project):
        person.api("PATCH", "/pulls/1", body=person.pulls()[0]["body"].replace("- [ ]", "- [x]"))
        return sync(project)

    with mock.patch("main2main.bot.run.sync", sync_meanwhile):
        scene.bot()
    assert all(text in person.pulls()[0]["body"] for text in ("- [x]", "Still open"))

    person.api("PATCH", "/pulls/1", state="closed")
    assert "was closed for this range" in scene.bot()


def test_a_run_for_another_base_leaves_the_first_one_s_branch_alone(scene, person):
    scene.rename()
    scene.bot()
    tip = person.check_out()
    person.check_out("main")
    person.clone.commit({"NOTES": "Of the release.\n"})
    person.push("release")
    assert "another --branch" in scene.bot("--base", "release", exit_code=2)
    assert person.check_out() == tip


def test_what_a_person_closed_stays_closed_until_upstream_moves(scene, person):
    scene.rename()
    scene.bot()
    person.api("PATCH", "/pulls/1", state="closed")
    person.api("DELETE", "/branches/main2main")
    assert "was closed" in scene.bot()
    assert not person.pulls()

    scene.rename("align")
    scene.bot()
    assert [pull["number"] for pull in person.pulls()] == [2]


def test_it_follows_the_base_and_withdraws_once_the_base_has_caught_up(scene, person):
    end = scene.rename()
    scene.bot()
    base = person.commit({"vllm_toy/more.py": "from vllm.tools import pad\n\nMORE = pad(1, 2)\n"}, "main")
    scene.bot()
    person.check_out()
    assert person.clone.git("rev-parse", "HEAD~") == base
    assert "round_up(1, 2)" in person.clone.read("vllm_toy/more.py")
    assert len(person.pulls("all")) == 1

    person.commit({WORKER: "", "vllm_toy/more.py": "", "vllm_commit.txt": f"{end}\n"}, "main")
    assert "Closed" in scene.bot()
    assert not person.pulls()


def test_from_a_fork_among_pages_of_other_pull_requests(scene, person, gitea):
    person.api("PUT", "/collaborators/main2main", permission="read")
    scene.rename()
    assert "write:repository" in scene.bot(exit_code=2)

    fork = gitea.api("POST", f"/repos/{person.name}/forks", "main2main")["full_name"]
    scene.bot("--fork", fork)
    person.clone.git("fetch", "-q", scene.plugin.path, "main")
    person.clone.git("checkout", "-q", "FETCH_HEAD")
    theirs = person.clone.commit({"NOTES": "Other work.\n"})
    for branch in ("main2main", "other"):  # a page holds two
        person.push(branch)
        eventually(lambda: person.api("POST", "/pulls", head=branch, base="main", title="Other work"))  # noqa: B023

    end = scene.rename("align")
    assert "Updated" in scene.bot("--fork", fork)
    pull = person.api("GET", "/pulls/1")
    assert (pull["head"]["repo"]["full_name"], pull["allow_maintainer_edit"]) == (fork, True)
    assert end[:8] in pull["title"]
    assert person.check_out() == theirs


def test_a_token_that_may_only_read_is_refused_before_the_sync(scene, person, gitea, monkeypatch, tmp_path):
    monkeypatch.setenv("MAIN2MAIN_TOKEN", gitea.token("main2main", "read:repository"))
    scene.rename()
    assert "write:repository" in scene.bot("--verify", f"touch {tmp_path}/verified", exit_code=2)
    assert not (tmp_path / "verified").exists()


def test_the_token_reaches_no_command_hook_file_or_log(scene, person, monkeypatch, tmp_path):
    token = os.environ["MAIN2MAIN_TOKEN"]
    copies = {"GH_TOKEN": "another-token", "PIP_SOURCE": f"https://x:{token}@example.org"}
    for name, value in {"GITHUB_TOKEN": "another-token", "GIT_TRACE": tmp_path / "trace", **copies}.items():
        monkeypatch.setenv(name, str(value))
    for hook in ("pre-push", "reference-transaction", "post-checkout"):
        scene.plugin.write({f".git/hooks/{hook}": f"#!/bin/sh\nenv >> {tmp_path}/hooks\n"})
        (scene.plugin.path / ".git/hooks" / hook).chmod(0o755)
    scene.remove()
    output = scene.bot("--verify", f"env >> {tmp_path}/verify", "--fixer", f"env >> {tmp_path}/fixer")

    assert all((tmp_path / name).exists() for name in ("verify", "fixer", "trace"))
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    seen = written.decode(errors="replace") + output + person.pulls()[0]["body"]
    assert not [secret for secret in (token, "another-token", "Authorization: Basic") if secret in seen]


def test_a_token_that_a_command_finds_and_prints_is_not_published(scene, person, gitea):
    token = os.environ["MAIN2MAIN_TOKEN"]
    scene.plugin.git("remote", "set-url", "origin", f"{gitea.url.replace('//', f'//x:{token}@')}/{person.name}.git")
    scene.rename()
    tell = "git remote -v; false"
    output = scene.bot("--verify", tell, "--fixer", tell, "--format", "markdown")
    body = person.pulls()[0]["body"]
    assert "x:***@" in body
    assert token not in body + output


def test_upstream_s_text_pings_nobody_closes_nothing_and_breaks_no_table(scene, person, gitea):
    gitea.add_user("bystander")
    issue = person.api("POST", "/issues", title="An issue of the plugin's own")["number"]
    scene.rename(subject=f"Fixes #{issue}, thanks @bystander | <h1>now</h1> [here](/elsewhere) (#{issue})")
    scene.bot()
    (pull,) = person.pulls()
    page = requests.get(pull["html_url"], timeout=60).text
    assert "bystander | &lt;h1&gt;now&lt;/h1&gt;" in page
    assert not [link for link in ('/bystander"', f'/issues/{issue}"', '/elsewhere"') if link in page]

    person.merge(pull["number"], "merge")
    # Gitea reads pushes in turn: once this one has closed its issue, the merge has had its chance.
    control = person.api("POST", "/issues", title="Control")["number"]
    person.check_out("main")
    person.clone.commit(subject=f"Fixes #{control}")
    person.push("main")
    eventually(lambda: person.api("GET", f"/issues/{control}")["state"] == "closed")
    assert person.api("GET", f"/issues/{issue}")["state"] == "open"
    assert not person.api("GET", f"/issues/{issue}/timeline")
    assert not gitea.api("GET", "/notifications", "bystander")


def test_the_workflow_that_init_writes_runs_in_a_bare_runner_s_shallow_clone(scene, person, gitea, tmp_path):
    assert run("init", scene.plugin, f"file://{scene.upstream.path}", "--forge", "gitea").exit_code == 0
    scene.plugin.commit()
    scene.plugin.git("push", "-q", gitea.push_url(person.name), "main")
    scene.rename()

    runner = tmp_path / "runner"
    scene.plugin.git("clone", "-q", "--depth=1", f"{gitea.url}/{person.name}.git", runner)
    step = yaml.safe_load((runner / ".gitea/workflows/main2main.yml").read_text())["jobs"]["adapt"]["steps"][-1]
    (tmp_path / "main2main").symlink_to(sys.prefix)
    environment = dict.fromkeys(step["env"], os.environ["MAIN2MAIN_TOKEN"]) | {
        "PATH": os.defpath,
        "RUNNER_TEMP": tmp_path,
        "HOME": tmp_path,
        "GITHUB_SERVER_URL": gitea.url,
    }
    subprocess.run(["bash", "-ec", step["run"]], cwd=runner, env=environment, check=True)
    assert len(person.pulls()) == 1
    person.check_out()
    assert "Signed-off-by: main2main <" in person.clone.git("log", "-1")


def test_a_dry_run_or_a_dirty_tree_pushes_nothing(scene, person):
    scene.rename()
    scene.plugin.write({"pyproject.toml": "[tool.main2main]\ndry-run = true\n"})
    assert "+SIZE = round_up(5, 4)" in scene.bot()
    scene.plugin.write({"pyproject.toml": None})
    scene.plugin.write({WORKER: "# unsaved work\n"})
    assert "uncommitted" in scene.bot(exit_code=2)
    assert scene.plugin.read(WORKER) == "# unsaved work\n"
    assert [branch["name"] for branch in person.api("GET", "/branches")] == ["main"]


def test_a_failed_verification_keeps_it_a_draft_until_it_passes_also_on_a_person_s_commit(scene, person, tmp_path):
    verify = "--verify", f'test "$MAIN2MAIN_COMMIT" != {scene.rename()} -o -e NOTES -a -e {tmp_path}/lucky'
    scene.bot(*verify)
    assert person.pulls()[0]["draft"]
    person.commit({"NOTES": "Looking into it.\n"})
    scene.bot(*verify)
    assert "Verification still fails" in person.pulls()[0]["body"]
    (tmp_path / "lucky").touch()
    scene.bot(*verify)
    assert not person.pulls()[0]["draft"]


def test_runs_that_die_in_a_step_and_after_the_push_are_completed_by_the_next(scene, person):
    scene.rename()
    arguments = ["bot", "--upstream", scene.upstream.path, *scene.flags, "--verify", "kill -9 $PPID"]
    assert subprocess.run([*COMMAND, *arguments], cwd=scene.plugin.path).returncode == -9
    assert scene.plugin.git("status", "--porcelain")
    with mock.patch("main2main.bot.forges.forge.Forge.create", side_effect=SystemExit(9)):
        scene.bot(exit_code=9)
    pushed = person.check_out()
    assert not person.pulls()

    scene.bot()
    assert [(pull["draft"], pull["head"]["sha"]) for pull in person.pulls()] == [(False, pushed)]
    assert (scene.plugin.git("branch", "--show-current"), scene.plugin.git("status", "--porcelain")) == ("main", "")
