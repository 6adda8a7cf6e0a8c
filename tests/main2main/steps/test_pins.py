import pytest

from main2main.errors import BadInput
from tests.main2main.repos import Repo
from tests.main2main.steps.scene import PIN, USER, Scene, ends


def test_the_pin_moves_in_the_files_that_pin_also_names(scene):
    other = "f" * 40
    layout = {"docs/conf.py": 'vllm_commit = "{sha}"\r\n', ".github/ci.yml": "refs: [{short}, v0.1.0, " + other + "]\n"}

    def files(sha):
        return {path: text.format(sha=sha, short=sha[:10]).encode() for path, text in layout.items()}

    scene.plugin.commit({**files(scene.start), "NEWS": scene.start})
    scene.rename("rescale")
    last = scene.quiet()

    scene.sync(pin_also=("docs/conf.py", ".github/*.yml"))

    assert {path: scene.plugin.read(path).encode() for path in layout} == files(last)
    assert (scene.plugin.read("NEWS"), scene.status) == (scene.start, "")


def test_a_tag_moves_where_the_pin_is_spelled_so(scene):
    scene.upstream.git("tag", "v0.1.0")
    scene.plugin.commit({PIN: "v0.1.0\n", "ci.yml": "[v0.1.0, v0.1.0rc1, v0.1.0.post1]\n"})
    last = scene.quiet()

    scene.sync(pin_also=("ci.yml",))

    assert scene.plugin.read("ci.yml") == f"[{last}, v0.1.0rc1, v0.1.0.post1]\n"


@pytest.mark.parametrize("glob", ["missing.yml", "/etc/*", "untracked.yml"])
def test_a_pin_also_that_names_nothing_is_refused(scene, glob):
    scene.plugin.write({"untracked.yml": scene.start})
    with pytest.raises(BadInput, match="pin-also"):
        scene.sync(pin_also=(glob,))


def test_a_pin_on_another_branch_is_only_read_and_the_ledger_keeps_the_place(scene):
    scene.plugin.git("branch", "stable")
    scene.plugin.commit({PIN: None})
    first, _, last = scene.rename("rescale"), scene.rename("multiply"), scene.quiet()

    scene.sync(pin=f"stable:{PIN}", to=first)
    outcome = scene.sync(pin=f"stable:{PIN}")

    assert (outcome.start.id, outcome.reached.id, outcome.steps[-1].commit) == (first, last, None)
    assert scene.works() and scene.plugin.git("rev-parse", "stable") == scene.base
    head = scene.plugin.head
    scene.sync(pin=f"stable:{PIN}")
    assert scene.plugin.head == head and not (scene.plugin.path / PIN).exists()


def test_from_overrules_the_pin_and_a_stopped_run_resumes(scene):
    first, _, last = scene.rename("rescale"), scene.remove(), scene.rename("multiply")
    scene.plugin.commit({PIN: None})

    assert ends(scene.sync(start=scene.start)) == [first]
    scene.mend_by_hand()
    assert scene.sync(start=scene.start).clean
    assert scene.pin == last and scene.works() and "shims.toml" not in scene.changed()
    head = scene.plugin.head
    scene.sync(start=scene.start)
    assert scene.plugin.head == head


def test_the_plugin_may_be_a_folder_of_a_larger_repository(scene, tmp_path):
    files = {f"plugins/toy/{path}": scene.plugin.read(path) for path in scene.plugin.git("ls-files").split()}
    whole = Repo.create(tmp_path / "whole", files)
    inner = Scene(scene.upstream, Repo(whole.path / "plugins/toy"), scene.start, whole.head)
    inner.rename("rescale")

    assert inner.sync(verify="true", format_with="true").clean
    assert (inner.changed(), inner.status) == ([f"plugins/toy/{PIN}", f"plugins/toy/{USER}"], "")
