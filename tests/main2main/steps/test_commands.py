import json
from dataclasses import replace

import pytest

from main2main.errors import BadInput
from main2main.outcome import Verified
from tests.main2main.repos import Repo, findings
from tests.main2main.steps.scene import PIN, PYTHON, SIZES, USER, WORKS, ends, open_symbols

MENDS = f"printf 'def size():\\n    return 16\\n' > {SIZES}"


def test_verify_gets_each_steps_upstream_with_a_valid_version(scene, tmp_path):
    scene.upstream.commit({"vllm/__init__.py": "from ._version import __version__\n"}, tag="v0.1.0")
    first, last = scene.rename("rescale"), scene.quiet()
    code = "import vllm, importlib.metadata as m; assert m.version('vllm') == vllm.__version__; print(vllm.__version__)"
    before = (scene.upstream.path / ".git/index").read_bytes()

    outcome = scene.sync(verify=f'{WORKS} && echo $MAIN2MAIN_COMMIT $({PYTHON} -c "{code}") >> {tmp_path}/log')

    assert [step.verified for step in outcome.steps] == [Verified.PASSED] * 2
    expected = [first, f"0.1.1.dev1+g{first[:9]}", last, f"0.1.1.dev2+g{last[:9]}"]
    assert (tmp_path / "log").read_text().split() == expected
    assert ((scene.upstream.path / ".git/index").read_bytes(), scene.status) == (before, "")


def test_verify_works_from_a_partial_clone(scene, tmp_path):
    scene.rename("rescale")
    scene.upstream.git("config", "uploadpack.allowFilter", "true")
    scene.upstream.git(
        "clone", "-q", "--bare", "--filter=blob:none", scene.upstream.path.as_uri(), tmp_path / "partial"
    )

    outcome = replace(scene, upstream=Repo(tmp_path / "partial")).sync(verify=WORKS)

    assert [step.verified for step in outcome.steps] == [Verified.PASSED]


def test_a_failure_is_bisected_and_the_pin_stops_before_it(scene):
    parent, cause = scene.quiet(3), scene.spoil()
    scene.quiet(4), scene.rename("rescale")

    outcome = scene.sync(verify=WORKS)

    (failure,) = outcome.failures
    assert (failure.cause.id, failure.already, scene.pin) == (cause, False, parent)
    assert "AssertionError" in failure.output and not outcome.clean
    assert (scene.changed(), scene.status) == ([PIN], "")


def test_a_failure_at_the_pin_blames_no_upstream_commit(scene):
    scene.quiet(2)

    (failure,) = scene.sync(verify="no-such-command").failures

    assert (failure.already, failure.cause.id, scene.plugin.head) == (True, scene.start, scene.base)


def test_a_failure_that_upstream_mends_does_not_stop_the_walk(scene):
    scene.spoil(), scene.rename("rescale")
    last = scene.restore()

    outcome = scene.sync(verify=WORKS)

    assert outcome.clean and ends(outcome) == [last]


def test_keeping_going_remembers_a_failure_until_verification_passes(scene):
    scene.quiet()
    cause, last = scene.spoil(), scene.rename("rescale")

    outcome = scene.sync(verify=WORKS, keep_going=True)

    assert [failure.cause.id for failure in outcome.failures] == [cause] and scene.pin == last
    assert [step.verified for step in outcome.steps] == [Verified.FAILED] * 2
    assert not scene.sync().clean
    assert "AssertionError" in scene.sync(verify=WORKS).failures[0].output
    assert [each["upstream_commit"] for each in findings("check", scene.plugin, scene.upstream)] == [cause]
    scene.mend_by_hand()
    assert scene.sync(verify=WORKS).clean and "shims.toml" not in scene.changed()


def test_the_fixer_gets_the_open_findings_and_its_work_is_checked_and_committed(scene):
    cause = scene.remove()
    fixer = f"cat > seen.json; {MENDS}; echo 'SIZE = 16' > vllm_toy/new.py; echo nonsense > {PIN}"

    outcome = scene.sync(fixer=fixer, verify=WORKS)

    (finding,) = json.loads(scene.plugin.read("seen.json"))["findings"]
    assert (finding["file"], finding["upstream_commit"]) == (SIZES, cause)
    assert outcome.clean and [each.symbol for each in outcome.steps[0].fixed] == [finding["symbol"]]
    assert (scene.pin, scene.changed(), scene.status) == (cause, [PIN, "vllm_toy/new.py", SIZES], "?? seen.json")


def test_a_fixers_own_commits_join_the_step(scene):
    scene.remove()

    assert scene.sync(fixer=f"{MENDS}; git commit -qam mine").clean
    assert scene.plugin.git("rev-parse", "HEAD~") == scene.base and scene.works() and scene.status == ""


@pytest.mark.parametrize(
    ("fixer", "why"),
    [
        (f"{MENDS}; exit 3", "exit 3"),
        (f"{MENDS}; echo 'from vllm.maths import invented' >> {USER}", "invented"),
        (f"echo 'def (:' > {SIZES}", "cannot be parsed"),
        (MENDS.replace("16", "17"), "verification fails"),
    ],
)
def test_a_fixers_bad_work_is_dropped(scene, fixer, why):
    scene.remove()

    outcome = scene.sync(fixer=fixer, verify=WORKS)

    assert open_symbols(outcome) == ["vllm.blocks.block_size"] and why in outcome.notices[0]
    assert (scene.plugin.head, scene.status) == (scene.base, "")


def test_the_fixer_may_answer_a_failure(scene):
    scene.quiet()
    cause, last = scene.spoil(), scene.quiet()

    outcome = scene.sync(fixer=f"grep -q AssertionError && {MENDS}", verify=WORKS)

    assert outcome.clean and ends(outcome) == [cause, last]


def test_the_fixer_gets_what_an_earlier_run_left(scene):
    scene.remove()
    scene.sync(keep_going=True)

    assert scene.sync(fixer=MENDS, verify=WORKS).clean
    assert scene.changed() == [PIN, SIZES]


def test_the_fixer_gets_what_is_broken_on_the_release_alone(scene):
    scene.remove()
    scene.upstream.git("tag", "v0.1.0")
    scene.plugin.commit({PIN: scene.restore()})
    assert [item.finding.on_release for item in scene.sync(release="v0.1.0").open_items] == [True]

    outcome = scene.sync(release="v0.1.0", fixer=f"grep -q block_size && {MENDS}", verify=WORKS)

    assert outcome.clean and [each.site.file for each in outcome.steps[0].fixed] == [SIZES]


def test_the_formatter_runs_on_the_changed_files_and_may_fail_once(scene):
    scene.rename("rescale")
    as_pre_commit_does = """sh -c 'grep -q formatted "$@" || { echo "# formatted $*" >> "$1"; exit 1; }' --"""

    scene.sync(format_with=as_pre_commit_does)

    assert scene.plugin.read(USER).endswith(f"\n# formatted {USER}\n")
    assert (scene.changed(), scene.status) == ([PIN, USER], "")


def test_a_formatter_that_fails_leaves_nothing_behind(scene):
    scene.rename("rescale")

    with pytest.raises(BadInput, match=r"--format-with failed.*not found"):
        scene.sync(format_with="no-such-command")

    assert (scene.plugin.head, scene.status) == (scene.base, "")


def test_no_command_and_no_hook_sees_a_token(scene, tmp_path, monkeypatch):
    for name, value in {"MAIN2MAIN_TOKEN": "secret-1", "GITHUB_TOKEN": "secret-2", "GH_TOKEN": "secret-2"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("REMOTE", "https://bot:secret-1@example.org/toy.git")
    scene.rename("rescale"), scene.remove()
    scene.plugin.write({".git/hooks/post-commit": f"#!/bin/sh\nenv > {tmp_path}/hook.env\n"})
    (scene.plugin.path / ".git/hooks/post-commit").chmod(0o755)

    scene.sync(**{flag: f"env > {tmp_path}/{flag}.env; true" for flag in ("verify", "fixer", "format_with")})

    seen = {path.stem: path.read_text() for path in tmp_path.glob("*.env")}
    assert seen.keys() == {"verify", "fixer", "format_with"}
    assert not any("secret-" in text for text in seen.values())
