"""Edits keep a file's new syntax, and bring none into a file that Python 3.11 reads, as vLLM still runs there."""

import pytest

from main2main.rewrites.text.grammar import oldest_python
from main2main.rewrites.text.source import Source
from tests.main2main.marks import needs_3_15
from tests.main2main.rewrites.pairs import GUARD, MAIN, Pair
from tests.main2main.rewrites.upstreams import FIELD, KEEP, MODULE_MOVES, RENAMED, SYMBOLS_MOVE, TOOLS

RUNNER = """
class Runner:
    def prepare(self, requests):
        sizes = [len(each) for each in requests]
        total = sum(sizes)
        if total > 9:
            total = 9
        longest = max(sizes, default=0)
        padded = round(total / 3)
        report = {"total": total, "padded": padded, "longest": longest}
        return report
"""
COPY = f"from vllm.core import Runner\n{RUNNER.replace('Runner', 'Mine(Runner)')}\nprint(Mine().prepare(['ab', 'c']))\n"


@needs_3_15
@pytest.mark.parametrize(
    "code",
    [
        "lazy from vllm.NAME import scale, shift\nprint(scale(1))\n",
        "lazy from vllm import NAME\nprint(NAME.scale(1))\n",
        "lazy import vllm.NAME as late  # noqa\nprint(late.scale(1))\n",
        "lazy import vllm.NAME\nprint(vllm.NAME.scale(1))\n",
        "from vllm.NAME import shift\nlazy from vllm.NAME import scale\nprint(scale(1), shift(1))\n",
        "from vllm.NAME import shift\nlazy from vllm.core import keep\nprint(keep(), shift(1))\n",
        "import vllm.NAME\nprint([*[vllm.NAME.scale(n)] for n in (1, 2)])\n",
    ],
)
def test_an_import_stays_lazy_or_eager(code):
    MODULE_MOVES.rewrites(code.replace("NAME", "old"), code.replace("NAME", "tools"))


@needs_3_15
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "lazy from vllm.core import keep, scale\nprint(keep(), scale(1))\n",
            "lazy from vllm.core import keep\nlazy from vllm.tools import scale\nprint(keep(), scale(1))\n",
        ),
        (
            "lazy from vllm.core import (\n    keep,\n    scale,\n)\nprint(keep(), scale(1))\n",
            "lazy from vllm.core import (\n    keep,\n)\nlazy from vllm.tools import scale\nprint(keep(), scale(1))\n",
        ),
        (
            "lazy from vllm import core\nprint(core.keep(), core.scale(1))\n",
            "lazy from vllm import core, tools\nprint(core.keep(), tools.scale(1))\n",
        ),
    ],
)
def test_both_halves_of_a_split_import_are_lazy(before, after):
    SYMBOLS_MOVE.rewrites(before, after)


@needs_3_15
def test_a_lazy_name_does_not_join_an_eager_import():
    Pair({"vllm/core.py": TOOLS, "vllm/tools.py": KEEP}, {"vllm/core.py": "", "vllm/tools.py": KEEP + TOOLS}).rewrites(
        "from vllm.tools import keep\nlazy from vllm.core import scale\n\nprint(keep(), scale(1))\n",
        "from vllm.tools import keep\nlazy from vllm.tools import scale\n\nprint(keep(), scale(1))\n",
    )


@needs_3_15
def test_a_shim_of_a_lazy_import_needs_a_guard():
    code = "from vllm_toy.utils import vllm_version_is\nlazy from vllm.old import scale\n\nprint(scale(1))\n"
    MODULE_MOVES.leaves(code.partition("\n")[2], "cannot stand in `try`", release=True)
    expected = """
        from vllm_toy.utils import vllm_version_is

        if vllm_version_is("1.0.0"):
            lazy from vllm.old import scale
        else:
            lazy from vllm.tools import scale

        print(scale(1))
        """
    MODULE_MOVES.shims(code, expected, guard=GUARD)


@needs_3_15
def test_a_probe_does_not_wake_a_lazy_import():
    pair = Pair("def f(a, size):\n    return a + size\n", "def f(a, _size):\n    return a + _size\n")
    _, result, _ = pair.apply("lazy from vllm.core import f\n\n\ndef run():\n    return f(1, size=2)\n", True, None)
    assert b"inspect.signature(f)" in result.files[MAIN].partition(b"def run")[2]


@pytest.mark.parametrize(
    ("pair", "before", "after"),
    [
        (
            MODULE_MOVES,
            '__lazy_modules__ = ["vllm.old"]\nfrom vllm.old import scale\nprint(scale(1))\n',
            '__lazy_modules__ = ["vllm.tools"]\nfrom vllm.tools import scale\nprint(scale(1))\n',
        ),
        (
            SYMBOLS_MOVE,
            "__lazy_modules__ = {'vllm.core'}\nfrom vllm.core import scale, shift\nprint(scale(1))\n",
            "__lazy_modules__ = {'vllm.core', 'vllm.tools'}\nfrom vllm.tools import scale, shift\nprint(scale(1))\n",
        ),
    ],
)
def test_the_list_of_lazy_modules_follows(pair, before, after):
    pair.rewrites(before, after)


def test_a_template_keeps_the_text_of_its_expressions():
    use = 'print(t"{scale(1)}".interpolations[0].expression)\n'
    RENAMED.rewrites(f"from vllm.core import scale\n{use}", f"from vllm.core import stretch as scale\n{use}")


def test_new_syntax_around_an_edit_stays():
    code = """
        from vllm.core import Config

        try:
            print(t"{Config().NAME}".values)
        except KeyError, TypeError:
            pass
        """
    FIELD.rewrites(code.replace("NAME", "points"), code.replace("NAME", "ends"))


def test_parameters_are_found_behind_type_parameters():
    base = "class Base:\n    def f(self, a{0}):\n        return a\n\n    def run(self):\n        return self.f(1{1})\n"
    code = """
        from vllm.core import Base

        class Mine(Base):
            def f[T: (int, str)](self, a{0}):
                return super().f(a{1})

        print(Mine().run())
        """
    Pair(base.format("", ""), base.format(", b", ", 2")).rewrites(code.format("", ""), code.format(", b", ", b"))


def test_a_type_parameter_of_upstream_is_not_borrowed():
    base = (
        "class Base[T]:\n    def f(self, a{0}):\n        return a\n\n    def run(self):\n        return self.f(1{1})\n"
    )
    code = """
        from vllm.core import Base

        class Mine(Base):
            def f(self, a: int{0}):
                return super().f(a{0})

        print(Mine().run())
        """
    Pair(base.format("", ""), base.format(", b: T", ", 2")).rewrites(code.format(""), code.format(", b"))


def test_a_guard_goes_around_an_f_string_and_not_into_it():
    FIELD.shims(
        """
        from vllm.core import Config

        config = Config()
        print(f"{config.points}")
        """,
        """
        from vllm.core import Config

        config = Config()
        if hasattr(config, "points"):
            print(f"{config.points}")
        else:
            print(f"{config.ends}")
        """,
    )


@pytest.mark.parametrize(
    ("new", "python"),
    [
        ('longest = max(sizes, default=f"{"-".join(requests)}")', "3.12"),
        ('longest = max(sizes, default=t"{total}")', "3.14"),
        pytest.param("longest = max([*[size] for size in sizes])", "3.15", marks=needs_3_15),
    ],
)
def test_upstreams_new_syntax_goes_only_into_a_file_that_has_it(new, python):
    def changed(code):
        return code.replace("longest = max(sizes, default=0)", new)

    pair, own = Pair(RUNNER, changed(RUNNER)), f"\n\ndef own(sizes, total, requests):\n    {new}\n"
    pair.leaves(COPY, f"needs Python {python}")
    pair.rewrites(COPY + own, changed(COPY) + own)


@needs_3_15
def test_what_upstream_imports_lazily_is_not_imported_at_the_top():
    new = "lazy import math\n" + RUNNER.replace("round(total / 3)", "math.ceil(total / 3)")
    _, result, _ = Pair(RUNNER, new).apply(COPY, False, None)
    assert b"\n        import math\n" in result.files[MAIN]


@pytest.mark.parametrize(
    ("code", "minor"),
    [
        ("""f"{a['b']:>{c}}\\n" f'''{a['b'] +\n 1}''' f"{f'{a}'}" "{"  # {"a"}""", 11),
        ('f"{a["b"]}"', 12),
        ("""f"{'"'}" """, 12),
        ("""f"{f'{a["b"]}'}" """, 12),
        ("""f"{'\\n'.join(a)}" """, 12),
        ('f"{a +\n1}"', 12),
        ('f"""{a  # why\n}"""', 12),
        ("type A = int", 12),
        ("def f[T = int](): ...", 13),
        ("try: ...\nexcept A, B: ...", 14),
        ('t"{a}"', 14),
        pytest.param("lazy import a", 15, marks=needs_3_15),
        pytest.param("{**a for a in b}", 15, marks=needs_3_15),
        pytest.param("(*a for a in b)", 15, marks=needs_3_15),
    ],
)
def test_the_oldest_python_that_reads_a_file(code, minor):
    assert oldest_python(Source("a.py", code.encode())) == (3, minor)
