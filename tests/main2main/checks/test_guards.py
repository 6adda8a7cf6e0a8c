"""Code that cannot run at the target is not reported, and code that can is."""

import ast

import pytest

from tests.main2main.checks.tools import USER, check
from tests.main2main.repos import make_plugin, make_upstream, project

OLD = "def old(): ...\ndef f(a): ...\nclass Base:\n    def __init__(self):\n        self.old = 1"
NEW = "class Fresh: ...\ndef f(a, b=0): ...\nclass Base:\n    def __init__(self):\n        self.fresh = []"
HEAD = "import importlib.util, inspect, graft, vllm\nfrom vllm import core\nfrom .versions import *\n"


@pytest.mark.parametrize(
    "code",
    [
        "if vllm_version_is('0.1.0'):\n    core.old()",
        "if not vllm_version_is('0.1.0'):\n    core.old()  # !symbol-removed",
        "if vllm_version_is('0.1.0') or ready:\n    core.old()  # !symbol-removed",
        "if vllm_version_is('0.1.0') and ready:\n    core.old()",
        "x = core.old() if vllm_version_is('0.1.0') else None",
        "def g():\n    if not vllm_version_is('0.1.0'):\n        return\n    core.old()",
        "def g():\n    legacy = vllm_version_is('0.1.0')\n    if legacy:\n        core.old()",
        "LEGACY = vllm_version_is('0.1.0')\ndef g():\n    if LEGACY:\n        core.old()",
        "def legacy():\n    return vllm_version_is('0.1.0')\ndef g():\n    if legacy():\n        core.old()",
        "SWITCH = False\nif SWITCH:\n    core.old()  # !symbol-removed",
        "if Version(vllm.__version__) >= Version('9'):\n    core.old()",
        "if hasattr(core, 'old'):\n    core.old()",
        "hasattr(core, 'old') and core.old()",
        "if not hasattr(core, 'Fresh'):\n    core.old()",
        "if 'b' not in inspect.signature(core.f).parameters:\n    core.old()",
        "if importlib.util.find_spec('vllm.core') is None:\n    core.old()",
        "if not graft.has('vllm.core:f', param='b'):\n    core.old()",
        "def g(base: core.Base):\n    if hasattr(base, 'old'):\n        return base.old, core.old",
        "try:\n    from vllm.core import old\nexcept ImportError:\n    old = None",
        "try:\n    from vllm.core import old  # !symbol-removed\nexcept KeyError:\n    old = None",
        "try:\n    from vllm.core import Fresh\nexcept ImportError:\n    from vllm.core import old",
        "try:\n    from vllm.core import Absent\nexcept ImportError:\n    from vllm.core import old  # !symbol-removed",
        "try:\n    from vllm.core import f\nexcept ImportError:\n    f = None\nif f is None:\n    core.old()",
        "try:\n    core.old()\nexcept AttributeError:\n    pass",
        "with suppress(ImportError):\n    from vllm.core import old",
    ],
)
def test_dead_and_live_code(tmp_path, code):
    check(tmp_path, OLD, NEW, HEAD + code)


def test_a_branch_that_the_range_brings_to_life(tmp_path):
    check(tmp_path, OLD, NEW, HEAD + "if hasattr(core, 'Fresh'):\n    core.f()  # !call-param-added")


def test_a_fallback_that_was_broken_while_it_was_dead(tmp_path):
    plugin = """
    from vllm import core, other

    if hasattr(core, "old"):
        core.old()
    else:
        other.old()  # !symbol-removed

    class Toy(core.Base):
        def run(self):
            return self.old if hasattr(self, "old") else self.long_gone  # !attribute-removed
    """
    check(tmp_path, {"vllm/core.py": OLD, "vllm/other.py": ""}, NEW, plugin)


@pytest.mark.parametrize(
    ("test", "truth"),
    [
        ("hasattr(core, 'Fresh')", True),
        ("hasattr(core, 'old')", False),
        ("hasattr(self, 'fresh')", True),
        ("hasattr(self, 'old')", None),
        ("vllm_version_is('0.2.0')", True),
        ("vllm_version_is('0.1.0')", False),
        ("self.ready", None),
    ],
)
def test_holds(tmp_path, test, truth):
    upstream = make_upstream(tmp_path, {"vllm/core.py": NEW})
    upstream.commit(tag="v0.2.0")
    source = f"{HEAD}class Toy(core.Base):\n    def run(self):\n        if {test}:\n            pass\n"
    opened = project(make_plugin(tmp_path, {USER: source}, upstream), upstream)
    [branch] = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.If))
    assert opened.analyzer.holds(opened.plugin, USER, branch.test, opened.start) is truth


def test_a_module_that_only_dead_code_imports(tmp_path):
    uses = "from vllm.core import old"
    imports = "if vllm_version_is('0.1.0'):\n    from . import legacy, shared\nfrom vllm_toy.shared import old"
    check(
        tmp_path,
        OLD,
        NEW,
        {USER: imports, "vllm_toy/legacy.py": uses, "vllm_toy/shared.py": f"{uses}  # !symbol-removed"},
    )


def test_a_patch_and_its_lazy_module_behind_a_named_test(tmp_path):
    files = {
        "vllm_toy/lines.py": "import graft\ndef is_old():\n    return graft.has('vllm.core:old')",
        "vllm_toy/heavy.py": "from vllm.core import old\ndef mine(): ...",
        USER: "from . import lines\np.replace('vllm.core:old', by='vllm_toy.heavy:mine', when=lines.is_old, why='')",
    }
    check(tmp_path, OLD, NEW, files)


def test_the_function_of_a_patch_that_does_not_apply(tmp_path):
    plugin = """
    from vllm import core

    @patches.wrap("vllm.core:f", when=lambda: hasattr(core, "old"), why="")
    def guarded(original, *args):
        core.old()

    @patches.wrap("vllm.core:f", why="")
    def always(original, *args):
        core.old()  # !symbol-removed
    """
    check(tmp_path, OLD, NEW, plugin)
