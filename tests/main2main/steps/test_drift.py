"""How the walk treats upstream's changes to a function that the plugin has copied."""

import pytest

from main2main.steps.postponed import WHY
from tests.main2main.steps.scene import PIN, ends

BODY = "".join(f"    total = total * {number} + len(batch)\n" for number in range(2, 10))
ORIGINAL = f"def digest(batch):\n    total = sum(batch)\n{BODY}    return total\n"
LASTING = ORIGINAL.replace("* 3", "* 30")
COPY = "vllm_toy/patch.py"


def patch(function):
    return f"from vllm import sums\n\n\n{function}\n\nsums.digest = digest\n"


def change(scene, function):
    return scene.upstream.commit({"vllm/sums.py": function})


@pytest.fixture
def scene(scene):
    pin = change(scene, ORIGINAL)
    scene.plugin.commit({PIN: f"{pin}\n", "docs/version.txt": f"{pin}\n", COPY: patch(ORIGINAL)})
    return scene


def test_a_reverted_change_is_not_merged_and_holds_no_step_up(scene):
    change(scene, ORIGINAL.replace("* 5", "* 50"))
    rename = scene.rename("rescale")
    assert "* 50" in scene.sync(dry_run=True).diff
    last = change(scene, ORIGINAL)

    outcome = scene.sync()

    assert (ends(outcome), [len(step.edits) for step in outcome.steps]) == ([rename, last], [1, 0])
    assert (scene.plugin.read(COPY), outcome.open_items) == (patch(ORIGINAL), ())


@pytest.mark.parametrize("mistake", ["* 777 + len(batch)", "* 7 + len(batch)\n    total -= 777 * len(batch)"])
@pytest.mark.parametrize("mending", [[LASTING], [ORIGINAL, LASTING]], ids=["partly reverted", "landed again"])
def test_only_the_part_of_a_change_that_lasts_is_ever_merged(scene, mistake, mending):
    change(scene, LASTING.replace("* 7 + len(batch)", mistake))
    scene.rename("rescale")
    for function in mending:
        change(scene, function)
    dry = scene.sync(dry_run=True)

    outcome = scene.sync()

    assert (scene.plugin.read(COPY), outcome.open_items) == (patch(LASTING), ())
    assert "777" not in scene.plugin.git("log", "--patch", "--format=", "--", COPY)
    assert [step.edits for step in dry.steps] == [step.edits for step in outcome.steps]
    assert "shims.toml" not in scene.changed() and scene.sync().steps == ()


def test_that_part_waits_in_the_ledger_if_the_walk_stops_before_the_revert(scene):
    change(scene, LASTING.replace("* 7", "* 777")), scene.remove(), change(scene, LASTING)

    assert WHY in [item.why for item in scene.sync().open_items]
    assert scene.plugin.read(COPY) == patch(ORIGINAL)
    scene.mend_by_hand()
    assert (scene.sync().open_items, scene.plugin.read(COPY)) == ((), patch(LASTING))


def test_it_stays_open_if_upstream_does_not_know_the_ledgers_revision(scene):
    pin = scene.pin
    change(scene, LASTING.replace("* 7", "* 777")), scene.remove(), change(scene, LASTING)
    scene.sync(), scene.mend_by_hand()
    scene.plugin.commit({"shims.toml": scene.plugin.read("shims.toml").replace(pin, "v9.9.9")})

    assert [item.why for item in scene.sync().open_items] == [WHY]


def test_a_line_that_changes_twice_is_merged_twice(scene):
    first, second = change(scene, LASTING), change(scene, LASTING.replace("* 30", "* 300"))

    outcome = scene.sync()

    assert (ends(outcome), [len(step.edits) for step in outcome.steps]) == ([first, second], [1, 1])


@pytest.mark.parametrize("then_an_edit", [True, False])
def test_drift_that_cannot_be_merged_rides_along(scene, tmp_path, then_an_edit):
    base = scene.plugin.commit({COPY: patch(ORIGINAL.replace("* 3", "* 33"))})
    drift, _ = change(scene, LASTING), scene.quiet()
    last = scene.rename("rescale") if then_an_edit else scene.quiet()

    outcome = scene.sync(pin_also=("docs/*",), verify=f"cat {PIN} docs/* >> {tmp_path}/log")

    assert [(step.end.id, step.upstream_commits) for step in outcome.steps] == [(last, 3)]
    assert [item.finding.cause.id for item in outcome.open_items] == [drift]
    assert scene.plugin.git("rev-parse", "HEAD~") == base and "Left open" in scene.plugin.git("log", "-1")
    assert scene.plugin.read("docs/version.txt") == f"{last}\n"
    assert (tmp_path / "log").read_text().split() == [drift, drift, last, last]


def test_an_item_that_a_later_step_supersedes_goes_with_the_last_step(scene):
    base = scene.plugin.commit({COPY: patch(ORIGINAL.replace("* 3", "* 33"))})
    change(scene, LASTING)
    gone = change(scene, "UNRELATED = 1\n")

    outcome = scene.sync(keep_going=True)

    assert [item.finding.kind for item in outcome.open_items] == ["patch-target-gone"]
    assert (ends(outcome), scene.plugin.git("rev-parse", "HEAD~")) == ([gone], base)
    assert "body-drift" not in scene.plugin.read("shims.toml")
    assert "changed in code" not in scene.plugin.git("log", "-1")


def test_what_waited_and_cannot_be_merged_gets_no_commit_of_its_own(scene):
    scene.plugin.commit({COPY: patch(ORIGINAL.replace("* 3", "* 33"))})
    change(scene, LASTING.replace("* 7", "* 777"))
    rename, last = scene.rename("rescale"), change(scene, LASTING)

    outcome = scene.sync()

    assert ends(outcome) == [rename, last]
    assert [item.why == WHY for item in outcome.open_items] == [False]
    assert WHY not in scene.plugin.read("shims.toml") and scene.sync().steps == ()
