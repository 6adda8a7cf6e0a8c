"""The bot against the stand-in for GitHub, which fails a test if a request or a reply departs from the description."""

import json
import time

import jsonschema
import pytest

from tests.main2main.bot import github_server
from tests.main2main.bot.github_server import TOKEN, Fault
from tests.main2main.bot.scene import WORKER, Scene
from tests.main2main.repos import Repo, run

pytestmark = pytest.mark.slow


@pytest.fixture
def github(tmp_path):
    with github_server.serve(tmp_path / "github") as server:
        yield server


@pytest.fixture
def scene(github, tmp_path, monkeypatch):
    monkeypatch.delenv("MAIN2MAIN_TOKEN", raising=False)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    scene = Scene.create(tmp_path, ["--forge-url", github.url, "--repo", "acme/toy"])
    scene.plugin.git("push", "-q", github.create("acme/toy"), "main")
    return scene


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": waits.append}))
    return waits


def test_the_stand_in_refuses_what_github_does_not_describe():
    create = github_server.operation("POST", "/api/v3/repos/acme/toy/pulls")
    for body in ({"head": "a"}, {"head": "a", "base": "b", "draft": "yes"}, {"head": "a", "base": "b", "labels": []}):
        with pytest.raises(jsonschema.ValidationError):
            github_server.check_request(create, {}, body)


def test_one_pull_request_goes_from_ready_to_draft_and_back(scene, github):
    start, end = scene.upstream.head, scene.rename()
    scene.bot()
    (pull,) = github.pulls
    assert (pull["title"], pull["draft"]) == (f"Adapt to vLLM ({start[:8]}...{end[:8]})", False)
    assert "round_up(5, 4)" in Repo(github.folder / "acme/toy.git").git("show", f"main2main:{WORKER}")

    scene.remove()
    scene.bot()
    assert pull["draft"]
    assert "warm_up" in pull["body"]

    end = scene.revert_removal()
    scene.bot("--title", "[FIX_FOR_VLLM_CUSTOM={to_sha}] Adapt")
    assert github.pulls == [pull]
    assert (pull["title"], pull["draft"]) == (f"[FIX_FOR_VLLM_CUSTOM={end}] Adapt", False)


def test_json_is_one_object_whether_or_not_there_was_anything_to_sync(scene, github):
    scene.rename()
    flags = *scene.flags, "--format", "json"

    first, second = (json.loads(run("bot", scene.plugin, scene.upstream, *flags).stdout) for _ in range(2))

    assert (first["synced"], len(first["steps"]), second["synced"]) == (True, 1, False)
    assert first["package"] == second["package"] == "vllm_toy" and first["url"] == second["url"] is not None


def test_from_a_fork(scene, github):
    fork = Repo(github.create("robot/toy"))
    scene.remove()
    scene.bot("--fork", "robot/toy")
    (pull,) = github.pulls
    assert (pull["head"]["label"], pull["draft"], pull["maintainer_can_modify"]) == ("robot:main2main", True, True)
    assert fork.git("branch", "--list", "main2main")
    assert not Repo(github.folder / "acme/toy.git").git("branch", "--list", "main2main")


def test_a_refusal_is_found_on_a_later_page(scene, github):
    scene.rename()
    scene.bot()
    github.pulls[0]["state"] = "closed"
    for _ in range(2 * github_server.PAGE):
        github.add_pull("acme/toy", "acme/toy", "main2main", state="closed", body=None)
    assert "was closed for this range" in scene.bot()
    assert all(pull["state"] == "closed" for pull in github.pulls)


def test_it_waits_out_rate_limits_and_server_errors(scene, github, waits):
    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 1000)}
    github.faults = [
        Fault("GET", 403, "You have exceeded a secondary rate limit"),
        Fault("GET", 429, "Too many requests", {"Retry-After": "7"}),
        Fault("GET", 403, "API rate limit exceeded", spent),
        Fault("git GET", 503),
        Fault("git POST", 502),
        Fault("POST", 502),
    ]
    scene.rename()
    scene.bot()
    assert waits == [60, 7, pytest.approx(1000, abs=60), 0.5, 1, 0.5]

    github.faults = [Fault("POST", 200, body={"errors": [{"message": "API rate limit exceeded"}]}, headers=spent)]
    scene.remove()
    scene.bot()
    assert waits[6:] == [pytest.approx(1000, abs=60)]
    assert [pull["draft"] for pull in github.pulls] == [True]


def test_a_forge_that_stays_down_is_not_blamed_on_the_user(scene, github, waits):
    github.faults = [Fault("GET", 502, body=b"<h1>Bad Gateway</h1>")] * 5
    assert "failed (502 Bad Gateway)" in scene.bot(exit_code=2)
    assert len(waits) == 4


def test_a_push_refused_for_a_workflow_names_that_permission(scene, github):
    hook = github.folder / "acme/toy.git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho refusing to allow a GitHub App to create or update workflow\nexit 1\n")
    hook.chmod(0o755)
    scene.rename()
    assert "Workflows: write" in scene.bot(exit_code=2)


def test_a_lost_answer_opens_no_second_pull_request(scene, github, waits):
    github.faults = [Fault("POST", 502, after_the_work=True)]
    scene.rename()
    assert "/pull/1: ready" in scene.bot()
    assert len(github.pulls) == 1


def test_a_run_that_fails_after_its_push_is_completed_by_the_next(scene, github, monkeypatch):
    github.faults = [Fault("POST", 403, "Resource not accessible by integration")]
    scene.rename()
    assert "Pull requests: write" in scene.bot(exit_code=2)
    pushed = Repo(github.folder / "acme/toy.git").git("rev-parse", "main2main")

    monkeypatch.setenv("GIT_COMMITTER_DATE", "2030-01-01T00:00:00Z")  # the same work now gets other hashes
    scene.bot()
    assert Repo(github.folder / "acme/toy.git").git("rev-parse", "main2main") == pushed
    assert pushed in github.pulls[0]["body"]


def test_credentials_lying_around_do_not_displace_the_token(scene, github, tmp_path, monkeypatch):
    scene.plugin.git("config", f"http.{github.url}/.extraheader", "AUTHORIZATION: basic b3RoZXI=")
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login other password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    scene.rename()
    scene.bot()
    assert len(github.pulls) == 1
    assert not any(TOKEN in target for _, target in github.requests)


def test_a_long_report_fits(scene, github):
    files = {f"vllm_toy/{'long_name_' * 20}{number}.py": "from vllm.legacy import warm_up\n" for number in range(400)}
    scene.plugin.commit(files)
    scene.plugin.git("push", "-q", github.folder / "acme/toy.git", "main")
    scene.remove()
    scene.bot()
    assert 1000 < len(github.pulls[0]["body"]) <= 65_536


@pytest.mark.parametrize("token", ["", "not-the-token", "not-the\ntoken"])
def test_a_missing_or_refused_token_names_the_permission(scene, monkeypatch, token):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    output = scene.bot(exit_code=2)
    assert "Pull requests: write" in output
    assert "not-the" not in output


def test_an_unknown_repository_or_base_is_named(scene):
    assert "acme/other" in scene.bot("--repo", "acme/other", exit_code=2)
    assert "no branch develop" in scene.bot("--base", "develop", exit_code=2)
    assert "a branch of its own" in scene.bot("--branch", "main", exit_code=2)
