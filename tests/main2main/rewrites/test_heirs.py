"""Names that the analysis follows only part of the way: aliases, re-exports, patched imports and module paths."""

import pytest

from tests.main2main.rewrites.pairs import Pair

TOOLS = "def load(name):\n    return name * 2\n"
BRANCH = """
    def __getattr__(name):
        if name == "save":
            from vllm.other import load
            return load
        if name == "read":
            from vllm.tools import load
            return load
        raise AttributeError(name)
    """
TABLE = """
    import importlib

    _DEPRECATED = {"load": "tools"}

    def __getattr__(name):
        if name in _DEPRECATED:
            return getattr(importlib.import_module(f"vllm.core.{_DEPRECATED[name]}"), name)
        raise AttributeError(name)
    """
STORE = """
    class {}:
        def save(self, name):
            stem = name.strip()
            path = stem + ".bin"
            return path.lower()

    def make():
        return {}()
    """ + "".join(f"\n    LIMIT_{number} = {number}" for number in range(6))


def test_an_alias_that_the_module_served_is_followed():
    pair = Pair({"vllm/tools.py": TOOLS, "vllm/other.py": "load = len\n", "vllm/core.py": BRANCH}, "")
    pair.rewrites(
        "from vllm.core import read\n\nprint(read('a'))\n", "from vllm.tools import load\n\nprint(load('a'))\n"
    )


def test_a_table_of_deprecated_names_is_followed():
    new = {"vllm/core/tools.py": TOOLS.replace("name", "text"), "vllm/core/__init__.py": ""}
    pair = Pair({"vllm/core/tools.py": TOOLS, "vllm/core/__init__.py": TABLE}, new)
    code = "from {} import load\n\nprint(load('a'))\n"
    pair.rewrites(code.format("vllm.core"), code.format("vllm.core.tools"))


def test_a_plain_alias_is_followed():
    code = "from vllm.core import {0}\n\nprint({0}('a'))\n"
    Pair(TOOLS + "\nread = load\n", TOOLS).rewrites(code.format("read"), code.format("load"))


@pytest.mark.parametrize(("old", "new"), [("vllm.old", "vllm.new"), ("vllm.old.tools", "vllm.new.tools")])
def test_a_name_that_came_from_a_package_comes_from_one_again(old, new):
    files = {"__init__.py": "from .tools import load\n", "tools.py": TOOLS}
    before, after = ({f"vllm/{folder}/{name}": text for name, text in files.items()} for folder in ("old", "new"))
    after["vllm/new/__init__.py"] = "from vllm.new.tools import load\n\nA = B = C = 1\n"
    code = "from {} import load\n\nprint(load('a'))\n"
    Pair(before, dict.fromkeys(before) | after).rewrites(code.format(old), code.format(new))


def test_a_patch_of_an_import_goes_where_its_users_went():
    user = "from vllm.tools import load\n\ndef run():\n    return load('a')\n"
    pair = Pair(
        {"vllm/tools.py": TOOLS, "vllm/core.py": user, "vllm/start.py": "from vllm.core import run\n"},
        {"vllm/core.py": "", "vllm/runner.py": user, "vllm/start.py": "from vllm.runner import run\n"},
    )
    code = "from vllm import {0}, start\n\nsaved = {0}.load\n{0}.load = len\nprint(start.run())\n{0}.load = saved\n"
    pair.rewrites(code.format("core"), code.format("runner"))


@pytest.mark.parametrize(
    "code",
    [
        "import vllm.{0}\n\nvllm.{0}.{1} = dict\nprint(vllm.{0}.make())\n",
        "import vllm.{0} as store\n\nstore.{1} = dict\nprint(store.make())\n",
        "import vllm.{0}\nfrom vllm.{0} import {1}\n\nclass Mine({1}): ...\n\nvllm.{0}.{1} = Mine\nprint(Mine)\n",
    ],
)
def test_a_class_that_is_renamed_along_with_its_module(code):
    old, new = (STORE.format(name, name) for name in ("SharedStore", "ExampleStore"))
    pair = Pair({"vllm/shared.py": old}, {"vllm/shared.py": None, "vllm/example.py": new})
    pair.rewrites(code.format("shared", "SharedStore"), code.format("example", "ExampleStore"))


def test_a_path_through_a_moved_package_loads_its_module():
    def files(package):
        return {f"vllm/{package}/__init__.py": "", f"vllm/{package}/tools.py": TOOLS}

    old = {**files("old"), "vllm/core.py": "import vllm.old.tools\n"}
    pair = Pair(old, dict.fromkeys(files("old")) | files("new") | {"vllm/core.py": ""})
    pair.rewrites(
        "import vllm\nimport vllm.core\n\nprint(vllm.old.tools.load('a'))\n",
        "import vllm\nimport vllm.core\nimport vllm.new.tools\n\nprint(vllm.new.tools.load('a'))\n",
    )


def test_an_import_is_not_split_for_the_sake_of_a_package():
    rest = "\ndef save(name): ...\n"
    old = {"vllm/io/__init__.py": "from .tools import load\n", "vllm/io/tools.py": TOOLS + rest}
    new = {path: text.replace("load", "load_one") for path, text in old.items()}
    code = "from vllm.io.tools import {0}, save\n\nprint({0}('a'), save('a'))\n"
    Pair(old, new).rewrites(code.format("load"), code.format("load_one"))
