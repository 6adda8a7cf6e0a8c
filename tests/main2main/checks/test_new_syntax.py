"""Plugins and upstreams in the syntax of Python 3.12 to 3.15."""

import pytest

from tests.main2main.checks.tools import audit, check
from tests.main2main.marks import needs_3_15

KEPT = "def kept(a): ...\n"
OLD = f"{KEPT}def gone(a): ...\nclass Trouble(Exception): ...\n"


@pytest.mark.parametrize(
    "code",
    [
        't"{core.gone(1)!r}"  # !symbol-removed',
        't"{1:{core.gone}}"  # !symbol-removed',
        'f"{core.gone("a")}"  # !symbol-removed',
        "try: ...\nexcept KeyError, core.Trouble: ...  # !symbol-removed",
        "try: from vllm.core import gone\nexcept AttributeError, ImportError: gone = None",
        "def f[T = int](a: T):\n    return core.gone(a)  # !symbol-removed",
        pytest.param("lazy from vllm.core import gone  # !symbol-removed", marks=needs_3_15),
        pytest.param("lazy import vllm.core as late\nlate.gone(1)  # !symbol-removed", marks=needs_3_15),
        pytest.param("[*core.gone(a) for a in 'ab']  # !symbol-removed", marks=needs_3_15),
        pytest.param("{**core.gone(a) for a in 'ab'}  # !symbol-removed", marks=needs_3_15),
    ],
)
def test_a_use_is_seen(tmp_path, code):
    check(tmp_path, OLD, KEPT, f"from vllm import core\n{code}\n")


def test_an_import_that_upstream_makes_lazy_still_offers_the_name(tmp_path):
    old = {"vllm/core.py": KEPT, "vllm/api.py": "from vllm.core import kept\n"}
    new = {"vllm/api.py": "lazy from vllm.core import kept\n", "vllm/core.py": "def kept(a, b): ...\n"}
    check(tmp_path, old, new, "from vllm.api import kept\nkept(1)  # !call-param-added\n")


def test_a_lazy_import_that_upstream_drops_is_reported(tmp_path):
    old = {"vllm/core.py": KEPT, "vllm/api.py": "lazy from vllm.core import kept\nother = 1\n"}
    check(tmp_path, old, {"vllm/api.py": "other = 1\n"}, "from vllm.api import kept  # !symbol-moved\n")


@pytest.mark.parametrize("text", ['f"{"(" if a else ""}"', 'str(t"{a["#"]}")', 'f"{\n    a\n}"'])
def test_quotes_inside_an_f_string_hide_nothing_below_it(tmp_path, text):
    upstream = f"def first(a):\n    return {text}\n{KEPT}"
    audit(tmp_path, upstream, "from vllm.core import first, kept\nfirst(1)\nkept()  # !call-param-added\n")
