import subprocess
from dataclasses import replace

import pytest

from main2main import rewrites
from main2main.errors import BadInput
from main2main.report.inert import PARTING
from tests.main2main.repos import findings, run
from tests.main2main.steps.scene import PIN, SCALE, SIZES, USER, Scene, ends, open_symbols

GONE = "vllm.blocks.block_size"


def test_a_step_ends_at_each_affecting_commit_and_is_one_signed_off_commit(scene):
    scene.quiet(2)
    first, _, second, last = scene.rename("rescale"), scene.quiet(), scene.rename("multiply"), scene.quiet(2)

    outcome = scene.sync()

    assert [(step.end.id, step.upstream_commits) for step in outcome.steps] == [(first, 3), (second, 2), (last, 2)]
    for step, name in zip(outcome.steps, ("rescale", "multiply", "multiply"), strict=True):
        assert scene.plugin.git("show", f"{step.commit}:{PIN}") == step.end.id
        assert f"import {name}" in scene.plugin.git("show", f"{step.commit}:{USER}")
        assert scene.plugin.git("log", "-1", "--format=%B", step.commit).endswith(
            "Signed-off-by: Test <test@example.org>"
        )
    assert outcome.clean and scene.works()
    assert (scene.changed(), scene.status) == ([PIN, USER], "")
    assert scene.sync().steps == ()


def test_a_change_that_a_later_move_hides_still_gets_its_step(tmp_path):
    scene = Scene.create(
        tmp_path, {USER: "from vllm.maths import scale\n\n\ndef run():\n    return scale(2, factor=3)\n"}
    )
    changed = SCALE.format(name="scale", offset=1).replace("factor", "times")
    first = scene.upstream.commit({"vllm/maths.py": changed})
    scene.quiet()
    second = scene.upstream.commit({"vllm/maths.py": None, "vllm/algebra.py": changed})

    assert ends(scene.sync()) == [first, second]
    assert scene.works()


def test_the_pin_stops_before_an_open_break_and_goes_on_once_it_is_fixed(scene):
    rename, parent, _, last = scene.rename("rescale"), scene.quiet(), scene.remove(), scene.rename("multiply")

    outcome = scene.sync()

    assert (ends(outcome), scene.pin, open_symbols(outcome)) == ([rename, parent], parent, [GONE])
    assert not outcome.clean and scene.changed() == [PIN, USER]
    assert run("sync", scene.plugin, scene.upstream).exit_code == 1
    scene.mend_by_hand()
    assert scene.sync().clean
    assert scene.pin == last and scene.works()


def test_keeping_going_remembers_a_break_until_it_is_fixed(scene):
    cause, last = scene.remove(), scene.rename("rescale")

    assert open_symbols(scene.sync(keep_going=True)) == [GONE]
    assert scene.pin == last and cause in scene.plugin.read("shims.toml")
    head = scene.plugin.commit({SIZES: "# Moves the line.\n" + scene.plugin.read(SIZES)})
    again = scene.sync()
    assert (again.clean, again.open_items[0].finding.site.line, scene.plugin.head) == (False, 2, head)
    assert [each["upstream_commit"] for each in findings("check", scene.plugin, scene.upstream)] == [cause]

    scene.mend_by_hand()
    assert findings("check", scene.plugin, scene.upstream) == []
    assert scene.sync().clean
    assert "shims.toml" not in scene.changed() and scene.status == ""


def test_an_open_item_follows_its_code_to_another_file(scene):
    scene.remove()
    scene.sync(keep_going=True)
    scene.plugin.commit({SIZES: None, "vllm_toy/pages.py": scene.plugin.read(SIZES)})

    assert [item.finding.site.file for item in scene.sync().open_items] == ["vllm_toy/pages.py"]


def test_a_later_revert_closes_an_open_item(scene):
    scene.remove()
    scene.sync(keep_going=True)
    revert = scene.restore()

    assert findings("check", scene.plugin, scene.upstream) == []
    outcome = scene.sync()
    assert outcome.clean and scene.changed() == [PIN]
    assert ends(outcome) == [revert]


def test_with_no_step_to_take_the_ledger_gets_a_commit_that_says_so(scene):
    scene.remove()
    scene.sync(keep_going=True), scene.mend_by_hand()

    (step,) = scene.sync().steps

    assert scene.plugin.git("show", "--name-only", "--format=", step.commit) == "shims.toml"
    assert "Brings shims.toml up to date" in scene.plugin.git("log", "-1")


def test_a_reverted_break_is_neither_rewritten_nor_open(scene):
    scene.rename("rescale"), scene.remove(), scene.rename("scale")
    last = scene.restore()

    outcome = scene.sync()

    assert (ends(outcome), outcome.open_items, scene.changed()) == ([last], (), [PIN])


def test_no_step_ends_inside_a_reverted_break(scene):
    scene.remove(), scene.rename("rescale"), scene.quiet()
    revert, last = scene.restore(), scene.quiet(2)

    assert ends(scene.sync()) == [revert, last]
    assert scene.works()


def test_nor_does_the_walk_stop_inside_one(scene):
    safe = scene.quiet()
    scene.rename("rescale"), scene.remove(), scene.rename("scale")

    outcome = scene.sync()

    assert (scene.pin, open_symbols(outcome), scene.changed()) == (safe, [GONE], [PIN])


def test_from_a_side_branch_the_two_trees_decide(scene):
    upstream = scene.upstream
    upstream.git("checkout", "-qb", "release")
    upstream.commit({"vllm/picked.py": "FIX = 1\n"}, tag="v0.1.0")
    upstream.git("checkout", "-q", "main")
    scene.plugin.commit({PIN: "v0.1.0\n", "vllm_toy/fix.py": "from vllm.picked import FIX\n"})
    scene.rename("rescale")
    picked, last = upstream.commit({"vllm/picked.py": "FIX = 1\n"}, "The fix, on main"), scene.quiet()

    outcome = scene.sync()

    assert (ends(outcome), outcome.open_items) == ([picked, last], ())
    assert scene.works()


def test_merges_are_walked_by_first_parent(scene):
    scene.upstream.git("checkout", "-qb", "topic")
    scene.rename("interim"), scene.rename("rescale")
    scene.upstream.git("checkout", "-q", "main")
    scene.quiet()
    scene.upstream.git("merge", "-q", "--no-edit", "topic")

    assert [(step.end.id, step.upstream_commits) for step in scene.sync().steps] == [(scene.upstream.head, 2)]


def test_a_reversed_range_is_refused(scene):
    scene.plugin.commit({PIN: scene.quiet()})
    with pytest.raises(BadInput, match="reversed"):
        scene.sync(to=scene.start)


def test_a_file_that_cannot_be_parsed_holds_the_pin(scene):
    broken = scene.plugin.read(SIZES)
    scene.plugin.commit({SIZES: broken + "def (:\n"})
    last = scene.remove()

    assert (scene.sync().clean, scene.pin) == (False, scene.start)
    assert (scene.sync(keep_going=True).clean, scene.pin) == (False, last)
    scene.plugin.commit({SIZES: broken})
    assert open_symbols(scene.sync()) == [GONE]


@pytest.mark.parametrize(("slip", "why"), [(b"rescael", "it breaks"), (b"scale ", "the break remains")])
def test_an_edit_that_does_not_hold_up_is_dropped_and_the_others_stay(scene, monkeypatch, slip, why):
    """No real rewrite is known to go wrong, so one is made to."""
    rewrite = rewrites.rewrite

    def clumsy(*arguments, **options):
        done = rewrite(*arguments, **options)
        return replace(done, files={path: code.replace(b"rescale", slip) for path, code in done.files.items()})

    monkeypatch.setattr(rewrites, "rewrite", clumsy)
    blocks = (scene.upstream.path / "vllm/blocks.py").read_bytes()
    scene.upstream.write({"vllm/blocks.py": None, "vllm/pages.py": blocks})
    scene.rename("rescale")

    outcome = scene.sync(keep_going=True)

    assert open_symbols(outcome) == ["vllm.maths.scale"] and why in outcome.open_items[0].why
    assert scene.changed() == ["shims.toml", PIN, SIZES]


def test_the_commit_message_has_the_subject_asked_for_and_upstreams_text_stays_text(scene):
    end = scene.rename("rescale", "Thanks @someone, fixes #1 [skip ci]")

    scene.sync(commit_subject="[Misc] {from} to {to} ({to_sha})")

    subject, body = scene.plugin.git("log", "-1", "--format=%B").split("\n", 1)
    assert subject == f"[Misc] {scene.start[:8]} to {end[:8]} ({end})"
    assert not any(active in body for active in ("@someone", "#1", "[skip ci]"))
    assert "Thanks @someone, fixes #1" in body.replace(PARTING, "")


def test_a_dry_run_prints_what_a_real_one_commits(scene):
    scene.plugin.commit({PIN: f"# verified\r\n{scene.start}".encode()})
    scene.rename("rescale"), scene.remove(), scene.rename("multiply")
    head = scene.plugin.head

    dry = scene.sync(dry_run=True, keep_going=True, verify="touch ran")

    assert (scene.plugin.head, scene.status, dry.verify_command) == (head, "", None)
    assert [step.commit for step in dry.steps] == [None] * 3
    scene.sync(keep_going=True)
    subprocess.run(["git", "apply", "--reverse"], cwd=scene.plugin.path, input=dry.diff.encode(), check=True)
    assert scene.plugin.git("diff", head) == ""


def test_git_applies_a_dry_run_as_it_is_printed(scene):
    scene.plugin.commit({USER: scene.plugin.read(USER).replace("\n", "\r\n").encode()})
    scene.rename("rescale")

    printed = run("sync", scene.plugin, scene.upstream, "--dry-run").stdout_bytes

    subprocess.run(["git", "apply"], cwd=scene.plugin.path, input=printed, check=True)
    assert scene.plugin.read(USER).startswith("from vllm.maths import rescale\r\n") and scene.works()


def test_with_a_release_the_shim_is_recorded(scene):
    scene.upstream.git("tag", "v0.1.0")
    cause = scene.rename("rescale")

    outcome = scene.sync(release="v0.1.0")

    assert [shim.upstream_commit for shim in outcome.steps[0].shims] == [cause]
    assert cause in scene.plugin.read("shims.toml") and scene.works()
    scene.upstream.git("checkout", "-q", "v0.1.0")
    assert scene.works()


def test_an_import_that_the_release_always_lacked_becomes_optional(scene):
    scene.upstream.git("tag", "v0.1.0")
    pin = scene.upstream.commit({"vllm/kinds.py": "class New: ...\n"})
    code = "from vllm.kinds import New\n\n\ndef is_new(thing):\n    return isinstance(thing, New)\n"
    scene.plugin.commit({PIN: pin, "vllm_toy/kinds.py": code})

    assert scene.sync(release="v0.1.0").clean
    assert "except ImportError" in scene.plugin.read("vllm_toy/kinds.py")
    assert scene.sync(release="v0.1.0").steps == ()


def test_an_import_that_neither_revision_has_is_not_made_optional(scene):
    scene.upstream.git("tag", "v0.1.0")
    head = scene.plugin.commit({PIN: scene.quiet(), "vllm_toy/kinds.py": "from vllm.maths import Absent\n"})

    assert (scene.sync(release="v0.1.0").steps, scene.plugin.head) == ((), head)


def test_a_result_that_is_no_tuple_any_more_is_assigned_whole(scene):
    scene.plugin.commit({SIZES: "from vllm.blocks import block_size\n\n\ndef size():\n    return 16\n"})
    scene.upstream.commit({"vllm/blocks.py": "def block_size() -> tuple[int, str]:\n    return 16, 'bytes'\n"})
    scene.sync()
    code = "from vllm.blocks import block_size\n\n\ndef size():\n    {} = block_size()\n    return count\n"
    scene.plugin.commit({SIZES: code.format("count, _")})
    scene.upstream.commit({"vllm/blocks.py": "def block_size() -> int:\n    return 16\n"})

    assert scene.sync().clean and scene.works()
    assert scene.plugin.read(SIZES) == code.format("count")


def test_the_default_subject_does_not_call_a_release_main(scene):
    scene.rename("rescale")
    scene.upstream.git("tag", "v0.1.0")

    scene.sync(to="v0.1.0")

    assert scene.plugin.git("log", "-1", "--format=%s") == f"Adapt to vLLM ({scene.start[:8]}...{scene.pin[:8]})"
