"""Attributes and strings."""

import pytest

from tests.main2main.rewrites.pairs import GUARD, Pair, output
from tests.main2main.rewrites.upstreams import FIELD

USER = """
    from vllm.core import Config

    config = Config()
    config.NAME = [*config.NAME, 16]
    print(config.largest())
    """
SCALE = "def scale(value):\n    return value * 2 + 1\n\n\ndef run():\n    return scale(1)\n"
FUNCTION = Pair(SCALE, SCALE.replace("scale", "stretch"))
MOVES = Pair(SCALE + "\n\ndef keep(): ...\n", {"vllm/core.py": "def keep(): ...\n", "vllm/tools.py": SCALE})


def test_reads_and_stores_follow_a_renamed_attribute():
    FIELD.rewrites(USER.replace("NAME", "points"), USER.replace("NAME", "ends"))


def test_the_object_is_asked_which_name_it_has():
    FIELD.shims(
        """
        from vllm.core import Config

        config = Config()
        config.points = [1]
        print(config.points, config.largest())
        """,
        """
        from vllm.core import Config

        config = Config()
        if hasattr(config, "points"):
            config.points = [1]
        else:
            config.ends = [1]
        print(config.points if hasattr(config, "points") else config.ends, config.largest())
        """,
    )


@pytest.mark.parametrize("guard", [None, GUARD])
def test_two_shims_in_one_statement(guard):
    plugin, result, remaining = FIELD.apply(USER.replace("NAME", "points"), True, guard)
    files = plugin.with_files(result.files).files
    assert not result.left and not remaining
    assert output(FIELD.old, files, "1.0.0") == output(FIELD.new, files) == "16\n"


def test_a_patch_follows_a_renamed_function():
    code = "from vllm import core\n\ncore.NAME = lambda value: -value\nprint(core.run())\n"
    FUNCTION.rewrites(code.replace("NAME", "scale"), code.replace("NAME", "stretch"))


def test_a_module_attribute_follows_into_another_module():
    MOVES.rewrites(
        "from vllm import core\n\nprint(core.scale(1), core.keep())\n",
        "from vllm import core, tools\n\nprint(tools.scale(1), core.keep())\n",
    )


def test_a_module_that_is_no_longer_used_is_no_longer_imported():
    MOVES.rewrites(
        "from vllm import core\n\nprint(core.scale(1))\n", "from vllm import tools\n\nprint(tools.scale(1))\n"
    )


def test_a_module_that_the_release_lacks_is_imported_for_main_alone():
    MOVES.shims(
        "from vllm import core\n\nprint(core.scale(1))\n",
        """
        from vllm import core

        if hasattr(core, "scale"):
            print(core.scale(1))
        else:
            from vllm import tools
            print(tools.scale(1))
        """,
    )


def test_a_patch_of_an_import_is_not_moved_to_the_definition():
    pair = Pair({"vllm/tools.py": SCALE, "vllm/core.py": "from vllm.tools import scale\n"}, {"vllm/core.py": ""})
    pair.leaves("from vllm import core\n\ncore.scale = abs\n", "no one replacement")


@pytest.mark.parametrize(
    "patch", ['mock.patch("vllm.core.NAME", abs)', "mock.patch.object(core, 'NAME', abs)"], ids=["path", "bare name"]
)
def test_a_mock_target_follows(patch):
    code = f"from unittest import mock\n\nfrom vllm import core\n\nwith {patch}:\n    print(core.run())\n"
    FUNCTION.rewrites(code.replace("NAME", "scale"), code.replace("NAME", "stretch"))


def test_a_path_with_a_colon_follows():
    code = 'import pkgutil\n\nprint(pkgutil.resolve_name("vllm.MODULE:scale")(1))\n'
    MOVES.rewrites(code.replace("MODULE", "core"), code.replace("MODULE", "tools"))


def test_a_string_is_chosen_by_a_probe():
    FUNCTION.shims(
        'import pkgutil\n\nprint(pkgutil.resolve_name("vllm.core:scale")(1))\n',
        """
        import pkgutil

        from vllm import core

        print(pkgutil.resolve_name("vllm.core:scale" if hasattr(core, "scale") else "vllm.core:stretch")(1))
        """,
    )


@pytest.mark.parametrize("registered", ["fused_attend", "something_else"])
def test_an_operator_follows_the_name_that_it_is_registered_under(registered):
    def version(function, operator):
        return f"""
            from torch import direct_register_custom_op

            def {function}(query):
                scaled = query * 2
                shifted = scaled + 1
                return shifted - 7

            direct_register_custom_op(op_name="{operator}", op_func={function})
            """

    torch = """
        from types import SimpleNamespace

        ops = SimpleNamespace(vllm=SimpleNamespace())

        def direct_register_custom_op(op_name, op_func):
            setattr(ops.vllm, op_name, op_func)
        """
    pair = Pair({"vllm/core.py": version("attend", "attend"), "torch.py": torch}, version("fused_attend", registered))
    code = "import torch\nimport vllm.core\n\nprint(torch.ops.vllm.attend(1))\n"
    if registered == "fused_attend":
        pair.rewrites(code, code.replace("attend", registered))
    else:
        pair.leaves(code, "does not follow")
