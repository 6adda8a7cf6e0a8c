import pytest

from main2main.findings import Severity
from tests.main2main.checks.tools import MODULE, audit, check

GRAFT = 'from graft import Registry\npatches = Registry("toy", upstream="vllm")\n'
COPIED = """
def plan(batch, limit):
    size = sum(len(each) for each in batch)
    if size > limit and len(batch) > 1:
        batch = batch[: len(batch) // 2]
    padded = size + size % 8
    return batch, max(padded, 16)
"""


@pytest.mark.parametrize(
    "patch",
    [
        "from vllm import core\ncore.f = print",
        "import vllm.core\nsetattr(vllm.core, 'f', print)",
        "from unittest import mock\nmock.patch('vllm.core.f')",
        "from unittest.mock import patch\nfrom vllm import core\npatch.object(core, 'f')",
        "def test(monkeypatch):\n    monkeypatch.setattr('vllm.core.f', print)",
        GRAFT + "patches.replace('vllm.core:f', by='vllm_toy.other:f', why='')",
    ],
)
def test_a_target_that_is_gone(tmp_path, patch):
    check(tmp_path, "def f(): ...\nkept = 1", "kept = 1", f"{patch}  # !patch-target-gone")


def test_a_name_that_the_plugin_adds_is_no_target(tmp_path):
    check(tmp_path, "def f(): ...", "def g(): ...", "from vllm import core\ncore.extra = 1")


@pytest.mark.parametrize(
    "plugin",
    [
        "from vllm import core\ndef mine(a): ...  # !patch-signature\ncore.f = mine",
        "from vllm import core\ndef apply():\n    def mine(a): ...  # !patch-signature\n    core.f = mine",
        GRAFT + "@patches.replace('vllm.core:f', why='')\ndef f(a): ...  # !patch-signature",
        GRAFT + "@patches.wrap('vllm.core:f', why='')\ndef f(original, a): ...  # !patch-signature",
        GRAFT + "@patches.wrap('vllm.core:f', why='')\ndef f(original, *args, **kwargs): ...",
        GRAFT + "@patches.replace('vllm.core:f', why='', versions='>=9')\ndef f(a): ...",
        {
            "vllm_toy/user.py": GRAFT + "patches.replace('vllm.core:f', by='vllm_toy.heavy:f', why='')",
            "vllm_toy/heavy.py": "def f(a): ...  # !patch-signature",
        },
    ],
)
def test_a_replacement_that_cannot_take_the_calls(tmp_path, plugin):
    check(tmp_path, "def f(a): return a", "def f(a, b): return b", plugin)


def test_an_edit_whose_code_is_gone(tmp_path):
    edits = "patches.edit('vllm.core:plan', old='%s', new='0', why='')"
    plugin = f"{GRAFT}{edits % 'size % 8'}\n{edits % 'size > limit'}  # !patch-target-gone"
    check(tmp_path, COPIED, COPIED.replace("size > limit", "size >= limit"), plugin)


def test_a_copy_misses_upstreams_fix(tmp_path):
    own = COPIED.replace("16", "32").replace("> 1:", "> 1:  # !body-drift")
    plugin = f"from vllm import core\n{own}\ncore.plan = plan"
    [found] = check(tmp_path, COPIED, COPIED.replace("size > limit", "size >= limit"), plugin)
    assert found.severity is Severity.DRIFT
    assert (found.old, found.new) == ("if size > limit and len(batch) > 1:", "if size >= limit and len(batch) > 1:")


def test_a_copy_that_is_not_patched_in_misses_a_new_statement(tmp_path):
    new = COPIED.replace("    return", "    log(padded, size)\n    return")
    check(tmp_path, COPIED, new, COPIED.replace("16)", "16)  # !body-drift"))


@pytest.mark.parametrize(
    ("new", "own"),
    [
        (
            COPIED.replace("max(padded, 16)", "max(\n        padded,  # at least\n        16,\n    )"),
            COPIED + "    pass",
        ),
        (COPIED.replace("size % 8", "size % 4"), COPIED.replace("size + size % 8", "align(size)")),
        (COPIED.replace("size % 8", "size % 4"), COPIED.replace("size % 8", "size % 4").replace("16", "32")),
    ],
    ids=["layout", "a line that the copy lacks", "already taken over"],
)
def test_changes_that_do_not_concern_a_copy(tmp_path, new, own):
    check(tmp_path, COPIED, new, f"from vllm import core\n{own}\ncore.plan = plan")


def test_a_patch_can_go_once_upstream_has_its_fix(tmp_path):
    fixed = COPIED.replace("size > limit", "size >= limit")
    [found] = check(tmp_path, COPIED, fixed, f"from vllm import core\n{fixed}\ncore.plan = plan  # !removable")
    assert found.severity is Severity.NOTE


def test_audit(tmp_path):
    stale = COPIED.replace("    padded = size + size % 8\n", "").replace("16)", "16)  # !body-drift")
    audit(
        tmp_path,
        {MODULE: COPIED},
        f"""{GRAFT}
from vllm import core
{stale}
core.plan = plan
core.unheard_of = print  # !patch-target-gone
core.added = 1
print(core.added)
patches.edit("vllm.core:old", old="a", new="b", why="", versions="<0.5")  # !removable
patches.edit("vllm.core:new", old="a", new="b", why="", versions=">=0.7")
patches.edit("vllm.core:now", old="a", new="b", why="", versions=">=0.6")  # !patch-target-gone
""",
        tag="v0.6.0",
    )
