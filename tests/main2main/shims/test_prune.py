"""Upstream has v0.1.0, a patch release v0.1.1 on a side branch, v0.2.0 with a new API, and main after that."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from main2main.shims.ledger import parse
from main2main.shims.prune import prune
from main2main.steps.walk import sync
from tests.main2main.repos import findings, make_plugin, make_upstream, project, run

FILE = "vllm_toy/code.py"
GUARD = """
def vllm_version_is(version):
    import vllm

    return vllm.__version__ == version
"""
IMPORT = "from vllm_toy.compat import vllm_version_is\n"
OLD = {
    "vllm/old.py": "def helper(value):\n    doubled = value * 2\n    return doubled + 1\n",
    "vllm/api.py": """
        def scale(value, factor):
            return value * factor


        class Legacy: ...


        class Runner:
            def __init__(self):
                self.block_count = 4

            def load_weights(self, path):
                return f"loaded {path}"

            def start(self):
                return self.load_weights("here")
        """,
    "vllm/extra.py": "import flashinfer\n\nKERNEL = flashinfer.run\n",
}
NEW = {
    "vllm/old.py": None,
    "vllm/new.py": OLD["vllm/old.py"],
    "vllm/api.py": OLD["vllm/api.py"]
    .replace("factor", "times")
    .replace("Legacy: ...", "Modern:\n            fresh = True")
    .replace("block_count", "page_count")
    .replace("load_weights", "load_model"),
}


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    repo = make_upstream(tmp_path_factory.mktemp("prune"), OLD)
    repo.git("tag", "v0.1.0")
    repo.git("checkout", "-qb", "release")
    repo.commit({"vllm/fix.py": ""}, tag="v0.1.1")
    repo.git("checkout", "-q", "main")
    repo.commit(NEW, "A new API", tag="v0.2.0")
    repo.commit({"vllm/latest.py": "LATEST = 1\n"})
    return repo


@pytest.fixture
def pruned(tmp_path, upstream):
    def pruned(code, oldest="v0.2.0", others=(), **settings):
        plugin = make_plugin(tmp_path, {"vllm_toy/compat.py": GUARD, FILE: code, **dict(others)}, upstream)
        opened = project(plugin, upstream, **settings)
        return plugin, prune(opened, opened.upstream.resolve(oldest))

    return pruned


def text(code):
    return textwrap.dedent(code).lstrip("\n")


PAIRS = {
    "a guarded import": (
        """
        import os

        from vllm_toy.compat import vllm_version_is

        # Moved after 0.1.0.
        if vllm_version_is("0.1.0"):
            from vllm.old import helper
        else:
            # Only newer vLLM has it.
            from vllm.new import helper

        print(helper(os.sep))
        """,
        """
        import os

        from vllm.new import helper

        print(helper(os.sep))
        """,
    ),
    "an early return, and the helper that only it used": (
        """
        import functools

        from vllm.api import scale
        from vllm_toy.compat import vllm_version_is


        def _as_before(value):
            return functools.partial(scale, value)(3)


        def run(value):
            # Triple it.
            if not vllm_version_is("0.1.0"):
                # By keyword.
                return scale(value, times=3)
            return _as_before(value)
        """,
        """
        from vllm.api import scale


        def run(value):
            # Triple it.
            # By keyword.
            return scale(value, times=3)
        """,
    ),
    "definitions in a branch": (
        """
        from vllm import api

        if hasattr(api, "Modern"):

            def first():
                return api

            SECOND = 2
        """,
        """
        from vllm import api


        def first():
            return api


        SECOND = 2
        """,
    ),
    "elif, and, or": (
        """
        from vllm import api


        def run(a, b):
            if a:
                print(1)
            elif hasattr(api, "Legacy"):
                print(2)
            elif b and hasattr(api, "Modern"):
                print(3)
            else:
                if not hasattr(api, "Modern") and a:
                    print(4)
            if b:
                if a and hasattr(api, "Legacy"):
                    print(5)
            return hasattr(api, "Legacy") or (a + b if hasattr(api, "Modern") else 0) * 2
        """,
        """
        def run(a, b):
            if a:
                print(1)
            elif b:
                print(3)
            return (a + b) * 2
        """,
    ),
    "a flag and spread keywords": (
        """
        import inspect

        from vllm.api import scale

        _TAKES_TIMES = "times" in inspect.signature(scale).parameters


        def run():
            return scale(2, **({"times": 3} if _TAKES_TIMES else {"factor": 3}))
        """,
        """
        from vllm.api import scale


        def run():
            return scale(2, times=3)
        """,
    ),
    "an optional import that is now always there": (
        """
        try:
            from vllm.api import Modern

            HAS_MODERN = True
        except ImportError:
            Modern = None
            HAS_MODERN = False


        def run(thing):
            if not HAS_MODERN:
                return False
            return Modern is not None and isinstance(thing, (int, Modern or ()))
        """,
        """
        from vllm.api import Modern


        def run(thing):
            return isinstance(thing, (int, Modern))
        """,
    ),
    "an optional import that is now never there": (
        """
        import os

        try:
            from vllm.api import Legacy
        except ImportError:
            Legacy = None


        def run(thing):
            return isinstance(thing, (os.PathLike, Legacy or ()))
        """,
        """
        import os


        def run(thing):
            return isinstance(thing, os.PathLike)
        """,
    ),
    "a range of versions, a skipped test and an emptied body": (
        """
        import pytest
        import vllm
        from packaging.version import Version


        @pytest.mark.skipif(Version(vllm.__version__) < Version("0.2.0"), reason="too old")
        def test_it():
            if Version(vllm.__version__) < Version("0.2.0"):
                print("old")
        """,
        """
        def test_it():
            pass
        """,
    ),
}


@pytest.mark.parametrize(("before", "after"), PAIRS.values(), ids=PAIRS)
def test_what_is_left_is_what_a_person_would_write(pruned, before, after):
    plugin, result = pruned(before)

    assert (result.kept, result.moved) == ((), ())
    assert plugin.read(FILE) == text(after)


def test_line_ends_and_a_byte_order_mark_stay(pruned):
    before, after = ("\ufeff" + text(code).replace("\n", "\r\n") for code in PAIRS["a guarded import"])
    assert pruned(before.encode())[0].read(FILE) == after


def test_a_flag_goes_from_the_files_that_import_it(pruned):
    user = "from vllm_toy.code import IS_NEW\n\nSIZE = 2 if IS_NEW else 1\n"
    code = 'from vllm import api\n\nIS_NEW = hasattr(api, "Modern")\nOTHER = 1\n'

    plugin, _ = pruned(code, others={"vllm_toy/user.py": user})

    assert (plugin.read(FILE), plugin.read("vllm_toy/user.py")) == ("OTHER = 1\n", "SIZE = 2\n")


@pytest.mark.parametrize("code", [PAIRS["a guarded import"][0], IMPORT + 'A = 1 if vllm_version_is("0.1.0") else 2\n'])
def test_an_exact_guard_moves_to_a_release_that_still_needs_it(pruned, code):
    plugin, result = pruned(code, "v0.1.1")

    assert (len(result.moved), result.removed) == (1, ())
    assert plugin.read(FILE) == text(code).replace("0.1.0", "0.1.1")


def test_a_mock_of_the_guard_moves_with_it(pruned):
    mock = 'from vllm_toy import code\nsetattr(code, "vllm_version_is", lambda version: version == "0.1.0")\n'

    plugin, _ = pruned(IMPORT + 'A = 1 if vllm_version_is("0.1.0") else 2\n', "v0.1.1", {"tests/test_it.py": mock})

    assert plugin.read("tests/test_it.py") == mock.replace("0.1.0", "0.1.1")


def test_an_import_and_its_use_stand_or_fall_together(pruned):
    code = """
        from vllm_toy.compat import vllm_version_is

        if vllm_version_is("0.1.0"):
            from vllm.old import helper


        def run():
            return helper(1) if vllm_version_is("0.1.0") else 3
        """
    assert pruned(code)[0].read(FILE) == "def run():\n    return 3\n"


KEPT = {
    "nothing shows": IMPORT + 'A = 1 if vllm_version_is("0.1.0") else 2\n',
    "still tells": "try:\n    from vllm.latest import LATEST\nexcept ImportError:\n    LATEST = None\n",
    "a version after": IMPORT + 'A = 1 if vllm_version_is("0.3.0") else 2\n',
    "neither branch": IMPORT + 'if vllm_version_is("0.1.0"):\n    import vllm.old\nelse:\n    import vllm.latest\n',
    "would stay is broken": 'from vllm import api\nif hasattr(api, "Modern"):\n    from vllm.latest import LATEST\n',
    "delete it": 'from vllm import api\nif hasattr(api, "Modern"):\n    raise RuntimeError\nA = 1\n',
    "passed on": 'from vllm import api\nif print(1) and hasattr(api, "Legacy"):\n    print(2)\n',
    "uses `x`": 'from vllm import api\nif hasattr(api, "Legacy"):\n    x = 1\n\n\ndef f():\n    return x\n',
}


@pytest.mark.parametrize(("reason", "code"), KEPT.items(), ids=KEPT)
def test_a_guard_in_doubt_is_kept_and_reported(pruned, reason, code):
    plugin, result = pruned(code)

    assert (plugin.read(FILE), result.removed, result.moved) == (code, (), ())
    assert reason in result.kept[0].text


@pytest.mark.parametrize(
    "code",
    [
        "try:\n    import vllm._C\nexcept ImportError:\n    pass\n",
        "try:\n    from vllm._C import op\nexcept ImportError:\n    op = None\n",
        "try:\n    from vllm.extra import KERNEL\nexcept ImportError:\n    KERNEL = None\n",
        'import importlib.util\nA = 1 if importlib.util.find_spec("vllm._C") else 2\n',
        'from vllm.api import Runner\ndef f(r: Runner):\n    return 1 if hasattr(r, "start") else 2\n',
        'import importlib.util\nA = 1 if importlib.util.find_spec("vllm") else 2\n',
        'from vllm import api\nif not hasattr(api, "coming"):\n    api.coming = None\n',
        'from vllm import api\nassert hasattr(api, "Modern")\n',
        'import torch\nA = 1 if hasattr(torch, "npu") else 2\n',
    ],
)
def test_a_test_of_something_other_than_the_revision_is_no_shim(pruned, code):
    plugin, result = pruned(code)
    assert (plugin.read(FILE), result.removed) == (code, ())


def test_a_guard_without_visible_cause_goes_once_the_oldest_has_the_pin(pruned):
    plugin, _ = pruned(KEPT["nothing shows"], others={"vllm_commit.txt": "v0.2.0\n"})
    assert plugin.read(FILE) == "A = 2\n"


def test_or_the_pin_that_it_was_written_for(pruned, upstream):
    plugin, _ = pruned(KEPT["nothing shows"], others={"vllm_commit.txt": "v0.2.0\n"}, dry_run=True)
    plugin.commit({"vllm_commit.txt": upstream.head})

    run("shims prune", plugin, upstream, "--oldest", "v0.2.0")

    assert plugin.read(FILE) == "A = 2\n"


def test_a_dry_run_only_shows_the_diff(pruned):
    plugin, result = pruned(PAIRS["a guarded import"][0], dry_run=True)

    assert "-    from vllm.old import helper" in result.diff
    assert plugin.git("status", "--porcelain") == ""


PLUGIN = """
from vllm.api import Runner, scale
from vllm.old import helper


class Mine(Runner):
    def load_weights(self, path):
        return path, self.block_count


def run():
    return scale(helper(1), factor=2), Mine().start()
"""


@pytest.mark.parametrize("guard", [None, 'vllm_version_is("{release}")'])
def test_pruning_the_shims_of_a_sync_leaves_what_a_sync_without_a_release_writes(tmp_path, upstream, guard):
    files = {"vllm_toy/compat.py": GUARD, FILE: PLUGIN, "vllm_commit.txt": "v0.1.0\n"}
    plain, shimmed = (make_plugin(tmp_path / name, files, upstream) for name in ("plain", "shimmed"))
    assert sync(project(plain, upstream)).clean
    assert sync(project(shimmed, upstream, release="v0.1.0", guard=guard)).clean
    assert findings("audit", shimmed, upstream, "--release", "v0.1.0") == []
    notes = findings("audit", shimmed, upstream, "--release", "v0.2.0")
    assert {note["kind"] for note in notes} == {"removable"} and "vllm.old" in str(notes)

    assert run("shims prune", shimmed, upstream, "--oldest", "v0.1.0").exit_code == 0
    assert shimmed.git("status", "--porcelain") == ""
    assert run("shims prune", shimmed, upstream, "--oldest", "v0.2.0").exit_code == 0

    assert shimmed.read(FILE) == plain.read(FILE)
    assert not (shimmed.path / "shims.toml").exists()
    command = [sys.executable, "-SBc", "from vllm_toy.code import run; assert run() == (6, ('here', 4))"]
    subprocess.run(command, cwd=shimmed.path, env={"PYTHONPATH": str(upstream.path)}, check=True)


def test_the_manuals_examples(pruned):
    page = (Path(__file__).parents[3] / "docs/syncing.md").read_text()
    ledger, before, after = re.findall(r"```(?:toml|python)\n(.*?)```", page, re.DOTALL)

    assert len(parse("shims.toml", ledger).shims) == len(parse("shims.toml", ledger).open) == 1
    assert pruned(before)[0].read(FILE) == after
