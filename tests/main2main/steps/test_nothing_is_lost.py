import itertools
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from main2main.errors import BadInput
from tests.main2main.repos import COMMAND, Repo, run
from tests.main2main.steps.scene import BLOCK, PIN, SIZES, USER

KILLS = "kill -9 $PPID"


def start(scene, *flags):
    command = [*COMMAND, "sync", "--upstream", scene.upstream.path, *flags]
    return subprocess.Popen(command, cwd=scene.plugin.path, start_new_session=True)


def killed_at(moment, scene, settings):
    """Syncs in a child that is killed just before its nth effect on the world. False if it had fewer."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    effects = itertools.count()

    def watch(event, arguments):
        concerns_plugin = str(scene.plugin.path) in str(arguments) and "cat-file" not in str(arguments)
        if event in ("os.rename", "os.remove", "subprocess.Popen") and concerns_plugin and next(effects) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(watch)
        scene.sync(**settings)
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.parametrize(
    ("settings", "stride"),
    [({}, 1), ({"verify": "true", "format_with": "sed -i '$a# done'", "fixer": "echo A=1 > vllm_toy/new.py"}, 5)],
    ids=["plain", "with commands"],
)
def test_after_a_kill_at_any_moment_the_next_run_reaches_the_same_tree(scene, tmp_path, settings, stride):
    scene.rename("rescale"), scene.remove()
    scene.plugin.write({"notes.txt": "mine"})
    settings = {"keep_going": True, **settings}

    def copy(name):
        return replace(scene, plugin=Repo(shutil.copytree(scene.plugin.path, tmp_path / name)))

    def result(synced):
        return synced.plugin.git("log", "--format=%T %B"), synced.status

    undisturbed = copy("undisturbed")
    undisturbed.sync(**settings)
    for moment in itertools.count(0, stride):
        victim = copy(f"killed-{moment}")
        if not killed_at(moment, victim, settings):
            break
        victim.sync(**settings)
        assert result(victim) == result(undisturbed), moment
    assert moment > 15


def test_a_kill_inside_git_leaves_no_lock_in_the_way(scene, tmp_path):
    last = scene.rename("rescale")
    scene.plugin.write({".git/info/attributes": f"{PIN} filter=deadly\n"})
    scene.plugin.git("config", "filter.deadly.clean", "test -e .git/index.lock && kill -9 0; cat")
    assert start(scene).wait() == -signal.SIGKILL and (scene.plugin.path / ".git/index.lock").exists()
    (scene.plugin.path / ".git/info/attributes").unlink()

    assert scene.sync().clean
    assert (scene.pin, scene.status) == (last, "")


def test_an_edit_made_after_a_kill_is_kept(scene):
    scene.rename("rescale")
    start(scene, "--verify", KILLS).wait()
    scene.plugin.write({USER: "# mine\n"})

    with pytest.raises(BadInput, match=f"uncommitted changes .{USER}"):
        scene.sync()

    assert (scene.plugin.read(USER), scene.pin) == ("# mine\n", scene.start)


def test_a_killed_runs_fixer_dies_with_it_and_what_it_left_is_stashed(scene, tmp_path):
    scene.remove()
    os.mkfifo(pipe := tmp_path / "pipe")
    victim = start(scene, "--fixer", f"exec > {pipe}; echo '# half' > {SIZES}; {KILLS}; sleep 30; echo outlived")
    assert (pipe.read_text(), victim.wait()) == ("", -signal.SIGKILL)

    outcome = scene.sync()

    assert "stash" in outcome.notices[0] and scene.plugin.git("show", f"stash:{SIZES}") == "# half"
    assert (scene.plugin.head, scene.status) == (scene.base, "")


def test_a_commit_made_during_the_run_is_not_overwritten(scene):
    scene.rename("rescale")

    with pytest.raises(BadInput, match="someone else has committed"):
        scene.sync(verify=f"echo '# mine' >> {SIZES}; git commit -qm Mine {SIZES}")

    assert (scene.changed(), scene.status) == ([SIZES], "")


def test_a_second_run_at_once_is_refused(scene, tmp_path):
    last = scene.rename("rescale")
    os.mkfifo(gate := tmp_path / "gate")
    first = start(scene, "--verify", f"cat {gate}")
    with gate.open("w"):
        second = run("sync", scene.plugin, scene.upstream)

    assert second.exit_code == 2 and "another main2main is running" in second.stderr
    assert (first.wait(), scene.pin, scene.status) == (0, last, "")


@pytest.mark.parametrize("staged", [False, True])
def test_a_dirty_tree_is_refused(scene, staged):
    scene.rename("rescale")
    scene.plugin.write({SIZES: "# unfinished\n"})
    if staged:
        scene.plugin.git("add", SIZES)

    result = run("sync", scene.plugin, scene.upstream)

    assert result.exit_code == 2 and SIZES in result.stderr
    assert (scene.plugin.read(SIZES), scene.plugin.head) == ("# unfinished\n", scene.base)


def test_untracked_files_are_neither_touched_nor_committed(scene):
    scene.rename("rescale"), scene.remove()
    mine = {"vllm_toy/draft.py": "from vllm.maths import scale\n", "notes.txt": "mine\n"}
    scene.plugin.write(mine)

    scene.sync(keep_going=True, fixer="git add -A", verify="git add -A", format_with="true")

    assert {path: scene.plugin.read(path) for path in mine} == mine
    assert scene.changed() == ["shims.toml", PIN, USER]
    assert scene.status.splitlines() == [f"?? {path}" for path in sorted(mine)]


def test_an_untracked_file_is_not_overwritten_either(scene):
    scene.remove()
    scene.plugin.write({"shims.toml": "format = 1  # mine\n", ".git/info/exclude": "shims.toml\n"})

    with pytest.raises(BadInput, match=r"shims\.toml.*not committed"):
        scene.sync(keep_going=True)

    assert (scene.plugin.read("shims.toml"), scene.pin) == ("format = 1  # mine\n", scene.start)


@pytest.mark.parametrize(
    ("flag", "path"), [("verify", SIZES), ("verify", USER), ("format_with", "vllm_toy/__init__.py")]
)
def test_a_commands_stray_edits_are_stashed_and_hold_no_later_step_up(scene, flag, path):
    scene.rename("rescale")
    last = scene.upstream.commit({"vllm/blocks.py": None, "vllm/pages.py": BLOCK})

    outcome = scene.sync(**{flag: f"echo '# generated' >> {path}; true"})

    assert (scene.pin, scene.status) == (last, "") and "generated" not in scene.plugin.read(path)
    assert "stash" in outcome.notices[0] and scene.plugin.git("show", f"stash:{path}").endswith("# generated")


def test_the_same_stray_edit_is_stashed_once(scene):
    scene.rename("rescale"), scene.rename("multiply")

    scene.sync(verify=f"rm {SIZES}")

    assert (len(scene.plugin.git("stash", "list").splitlines()), scene.status) == (1, "")


def test_modes_stay(scene):
    (scene.plugin.path / USER).chmod(0o755)
    scene.plugin.commit()
    scene.rename("rescale")

    scene.sync(verify="true")

    assert scene.plugin.git("ls-tree", "HEAD", USER).startswith("100755")


def test_a_folder_outside_git_is_refused_but_can_have_a_dry_run(scene):
    scene.rename("rescale")
    shutil.rmtree(scene.plugin.path / ".git")

    with pytest.raises(BadInput, match="not in a git repository"):
        scene.sync()
    assert "+from vllm.maths import rescale" in scene.sync(dry_run=True).diff
