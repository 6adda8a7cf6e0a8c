import pytest

from tests.main2main.rewrites.pairs import GUARD, Pair
from tests.main2main.rewrites.upstreams import KEEP, MODULE_MOVES, RENAMED, SYMBOLS_MOVE, TOOLS


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "from vllm.old import scale, shift\nprint(scale(1))\n",
            "from vllm.tools import scale, shift\nprint(scale(1))\n",
        ),
        (
            "from vllm.old import scale as s  # noqa\nprint(s(1))\n",
            "from vllm.tools import scale as s  # noqa\nprint(s(1))\n",
        ),
        ("from vllm import old\nprint(old.scale(1))\n", "from vllm import tools\nprint(tools.scale(1))\n"),
        ("import vllm.old as o\nprint(o.scale(1))\n", "import vllm.tools as o\nprint(o.scale(1))\n"),
        ("import vllm.old\nprint(vllm.old.scale(1))\n", "import vllm.tools\nprint(vllm.tools.scale(1))\n"),
        ("from vllm.old import *\nprint(scale(1))\n", "from vllm.tools import *\nprint(scale(1))\n"),
    ],
)
def test_each_form_of_import_follows_a_module(before, after):
    MODULE_MOVES.rewrites(before, after)


def test_names_leave_a_statement_and_its_comments_stay():
    SYMBOLS_MOVE.rewrites(
        """
        import sys

        from vllm.core import (
            # The one that stays.
            keep,  # really
            scale,
            shift,
        )

        print(keep(), scale(1), shift(1), file=sys.stdout)
        """,
        """
        import sys

        from vllm.core import (
            # The one that stays.
            keep,  # really
        )
        from vllm.tools import scale, shift

        print(keep(), scale(1), shift(1), file=sys.stdout)
        """,
    )


def test_a_name_joins_an_import_of_its_new_module():
    Pair({"vllm/core.py": TOOLS, "vllm/tools.py": KEEP}, {"vllm/core.py": "", "vllm/tools.py": KEEP + TOOLS}).rewrites(
        "from vllm.core import scale\nfrom vllm.tools import keep\n\nprint(keep(), scale(1))\n",
        "from vllm.tools import keep, scale\n\nprint(keep(), scale(1))\n",
    )


def test_uses_follow_a_new_name_but_a_local_of_the_old_name_does_not():
    before = """
        from vllm.core import NAME

        def twice(scale):
            return scale * 2

        print(twice(NAME(1)))
        """
    RENAMED.rewrites(before.replace("NAME", "scale"), before.replace("NAME", "stretch"))


@pytest.mark.parametrize("rest", ["stretch = 3\nprint(scale(stretch))\n", "__all__ = ['scale']\nprint(scale(1))\n"])
def test_the_old_name_stays_as_an_alias_where_renaming_is_unsafe(rest):
    RENAMED.rewrites(f"from vllm.core import scale\n{rest}", f"from vllm.core import stretch as scale\n{rest}")


def test_the_old_name_stays_for_a_file_that_imports_it_from_this_one():
    RENAMED.rewrites(
        {
            "vllm_toy/main.py": "from vllm_toy.maths import scale\nprint(scale(1))\n",
            "vllm_toy/maths.py": "from vllm.core import scale\n",
        },
        {"vllm_toy/maths.py": "from vllm.core import stretch as scale\n"},
    )


def test_a_release_gets_a_fallback():
    SYMBOLS_MOVE.shims(
        "from vllm.core import keep, scale, shift\n\nprint(keep(), scale(1), shift(1))\n",
        """
        from vllm.core import keep

        try:
            from vllm.core import scale, shift
        except ImportError:
            from vllm.tools import scale, shift

        print(keep(), scale(1), shift(1))
        """,
    )


def test_the_plugins_guard_is_imported_and_used():
    RENAMED.shims(
        "from vllm.core import scale, shift\n\nprint(scale(1), shift(1))\n",
        """
        from vllm.core import shift

        from vllm_toy.utils import vllm_version_is

        if vllm_version_is("1.0.0"):
            from vllm.core import scale as stretch
        else:
            from vllm.core import stretch

        print(stretch(1), shift(1))
        """,
        guard=GUARD,
    )


def test_a_dotted_import_gets_one_name_for_both_modules():
    MODULE_MOVES.shims(
        "import vllm.old\n\nprint(vllm.old.scale(1))\n",
        """
        try:
            import vllm.old as tools
        except ImportError:
            import vllm.tools as tools

        print(tools.scale(1))
        """,
    )


def test_no_shim_if_the_release_has_the_new_place_already():
    pair = Pair({"vllm/core.py": "from vllm.tools import scale\n", "vllm/tools.py": TOOLS}, {"vllm/core.py": ""})
    pair.suits_both("from vllm.core import scale\nprint(scale(1))\n", "from vllm.tools import scale\nprint(scale(1))\n")


def test_no_shim_in_a_branch_that_the_release_does_not_take():
    before = """
        from vllm_toy.utils import vllm_version_is

        if vllm_version_is("1.0.0"):
            scale = lambda value: 3
        else:
            from vllm.MODULE import scale
        print(scale(1))
        """
    pair = Pair({"vllm/old.py": TOOLS}, {"vllm/old.py": None, "vllm/tools.py": TOOLS})
    pair.suits_both(before.replace("MODULE", "old"), before.replace("MODULE", "tools"), guard=GUARD)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: ("# coding: latin-1\n" + text).encode("latin-1"),
        lambda text: text.removesuffix("\n").encode(),
        lambda text: text.replace("(1))\n", "(1))\r\n").encode(),
    ],
    ids=["crlf", "bom", "latin-1", "no final newline", "mixed"],
)
def test_encoding_and_line_ends_are_kept(save):
    text = "from vllm.core import NAME\n\nprint(len('é'), NAME(1))\nprint(NAME(2))\n"
    RENAMED.rewrites(save(text.replace("NAME", "scale")), save(text.replace("NAME", "stretch")))


def test_an_import_that_shares_its_line_is_left():
    MODULE_MOVES.leaves("import sys; from vllm.old import scale\n", "several statements")


@pytest.mark.parametrize(
    "mock",
    [
        'patch("vllm_toy.maths.scale", abs)',
        'patch("vllm_toy.maths.scale.__doc__", "")',
        'patch(f"{MODULE}.scale", abs)',
        'patch.object(import_module(MODULE), "scale", abs)',
    ],
)
def test_the_old_name_stays_for_a_test_that_mocks_it(mock):
    test = f"""
        from importlib import import_module
        from unittest.mock import patch

        from vllm_toy.maths import run

        MODULE = "vllm_toy.maths"
        with {mock}:
            print(run())
        """
    code = "from vllm.core import NAME\n\ndef run():\n    return scale(1)\n"
    RENAMED.rewrites(
        {"vllm_toy/main.py": test, "vllm_toy/maths.py": code.replace("NAME", "scale")},
        {"vllm_toy/maths.py": code.replace("NAME", "stretch as scale")},
    )


def test_a_class_that_is_built_from_other_things_is_no_new_name():
    def version(name, parameters):
        methods = "".join(f"\n    def get_{each}(self):\n        return self.{each} + 1\n" for each in "abcdef")
        return f"class {name}:\n    def __init__(self, {parameters}, events=False):\n        pass\n{methods}"

    pair = Pair(version("LruManager", "backend"), version("CpuManager", "size, count"))
    pair.leaves("from vllm.core import LruManager\nLruManager(object())\n", "needs other arguments")


def test_an_import_goes_over_to_the_twin_that_upstreams_imports_went_to():
    code = "from vllm.HOME import PAD\n\nprint(PAD)\n"
    before, after = code.replace("HOME", "old"), code.replace("HOME", "new")
    twins = {"vllm/old.py": "PAD = -1\n", "vllm/new.py": "PAD = -1\n"}
    Pair(twins | {"vllm/user.py": before}, {"vllm/old.py": None, "vllm/user.py": after}).rewrites(before, after)
    Pair(twins, {"vllm/old.py": None}).leaves(before, "no one replacement")


def test_a_definition_is_imported_from_its_home_and_not_from_a_module_that_only_uses_it():
    rest = "".join(f"\n\ndef tool_{each}(value):\n    return value + {each}\n" for each in range(6))
    new = {"vllm/old.py": None, "vllm/base.py": KEEP, "vllm/tools.py": f"from vllm.base import keep\n{rest}"}
    code = "from vllm.HOME import keep\nprint(keep())\n"
    Pair({"vllm/old.py": KEEP + rest}, new).rewrites(code.replace("HOME", "old"), code.replace("HOME", "base"))


def test_a_class_that_was_split_has_no_one_successor():
    body = "".join(f"    def get_{each}(self):\n        return self.{each} + 1\n" for each in "abcdef")
    pair = Pair(f"class Graphs:\n{body}", f"class DecodeGraphs:\n{body}\nclass PrefillGraphs:\n    pass\n")
    pair.leaves("from vllm.core import Graphs\nGraphs()\n", "split into `DecodeGraphs`, `PrefillGraphs`")
