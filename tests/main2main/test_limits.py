"""Odd and outsize source, under a cap on memory and CPU time that a cost growing with the square would pass."""

import json
import resource
import subprocess

import pytest

from main2main.discovery import FILE_LIMIT
from main2main.index import limits
from tests.main2main.repos import COMMAND, make_plugin, make_upstream

CORE, USER = "vllm/core.py", "vllm_toy/user.py"
OLD = "def f(a, b=1): ...\nclass Base:\n    gone = 1\n"
NEW = "def f(a): ...\nclass Base: ...\n"
IMPORTS = "from vllm.core import Base, f\n"
BROKEN = "f(1, b=2)\n"


def times(count, template):
    return "".join(template.format(this=number + 1, last=number) for number in range(count))


def elifs(count, test):
    return "if a == 0: pass\n" + times(count, f"elif {test}: pass\n") + f"else: {BROKEN}"


def aliases(count):
    return f"def run(): a{count}(1, b=2)\na0 = f\n" + times(count, "a{this} = a{last}\n")


def heirs(count):
    return f"def run(): C{count - 1}().gone\nclass C0(Base): ...\n" + times(count - 1, "class C{this}(C{last}): ...\n")


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))


@pytest.fixture
def upstream(tmp_path):
    return make_upstream(tmp_path, {CORE: OLD})


@pytest.fixture
def plugin(tmp_path, upstream):
    return make_plugin(tmp_path, {}, upstream)


@pytest.fixture
def check(plugin, upstream):
    def check(files, new=NEW):
        plugin.write({name: (IMPORTS + source).encode() for name, source in files.items()})
        upstream.commit({CORE: new.encode()})
        command = [*COMMAND, "check", "--upstream", upstream.path, "--format", "json"]
        return subprocess.run(command, cwd=plugin.path, preexec_fn=cap, capture_output=True, text=True)

    return check


def found(result):
    assert result.returncode == 1, result.stderr
    return sorted((each["file"], each["kind"] == "unparsable") for each in json.loads(result.stdout)["findings"])


def test_below_the_limits_each_break_is_found(check):
    flags = times(100, "    a{this} = a{last} and not a{last}\n")
    in_class = "class C(Base):\n{}\n    def run(self, {}):\n{}\n        return self.gone\n".format
    sources = {
        "elifs": elifs(500, "a == {this}"),
        "guards": elifs(limits.TESTS - 1, "hasattr(Base, 'a{this}')"),
        "attributes": "Base().gone" + ".a" * 500,
        "sum": BROKEN.strip() + " + 1" * 500,
        "brackets": "[" * 190 + BROKEN + "]" * 190,
        "blocks": "".join(" " * depth + "def run():\n" for depth in range(99)) + " " * 99 + BROKEN,
        "aliases": aliases(300),
        "heirs": heirs(limits.ANCESTORS),
        "doubling": f"def run():\n    a0 = hasattr(Base, 'a')\n{flags}    if a100 or b(1): {BROKEN}",
        "branches": times(15_000, "if a == 1: a{this} = 1\n") + BROKEN,
        "comment": f"{BROKEN.strip()}  # main2main {'#' * 1_000_000}\n",
        "blank_lines": in_class("    @a" + "\n" * 200_000, "", "\n" * 200_000),
        "flat_header": in_class("", times(15_000, "a{this}=lambda:\n1,\n"), ""),
        "attribute_list": in_class("", "", "        [" + "self.a, " * 40_000 + "]"),
    }
    files = {f"vllm_toy/{name}.py": source for name, source in sources.items()}
    assert found(check(files)) == [(file, False) for file in sorted(files)]


def test_import_cycles_and_links_end(check, plugin):
    (plugin.path / "vllm_toy/loop").symlink_to("..")
    (plugin.path / "vllm_toy/self.py").symlink_to("self.py")
    (plugin.path / "vllm_toy/dangling.py").symlink_to("nowhere.py")
    cycle = "from vllm_toy.{0} import *\nfrom vllm_toy.{0} import FLAG, {1}\nclass {2}({1}): ...\nif FLAG: {2}().a(b)\n"
    files = {USER: cycle.format("other", "A", "B") + "if FLAG: " + BROKEN}
    assert found(check(files | {"vllm_toy/other.py": cycle.format("user", "B", "A")})) == [(USER, False)]


def test_a_string_that_is_no_name_reaches_nothing(check):
    calls = [f"{verb}(Base, {text!r})" for verb in ("getattr", "setattr", "hasattr") for text in ("", ".", "(", "a.")]
    assert found(check({USER: "".join(f"if {call}: pass\n" for call in calls) + BROKEN})) == [(USER, False)]


def test_odd_text_upstream_is_read(check):
    comments = "# f(\n" * 50_000
    padding = f"def g():\n{comments}    f(1)\n{comments}a = [\n" + "1,\n" * 50_000 + "]\n"
    runs = (".a = [", "self.a, ", "register_", "\\'", " ", "a")
    assert found(check({USER: BROKEN}, NEW + padding + "".join(f'"{run * 50_000}"\n' for run in runs))) == [
        (USER, False)
    ]


def test_a_file_nested_too_deeply_is_a_finding(check):
    sources = [elifs(limits.TESTS + 1, "hasattr(Base, 'a{this}')"), elifs(20_000, "a == 1"), "Base" + ".a" * 50_000]
    files = {f"vllm_toy/deep_{number}.py": source for number, source in enumerate(sources)}
    assert found(check(files | {USER: BROKEN})) == [*((file, True) for file in files), (USER, False)]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (lambda: "#" * FILE_LIMIT, "user.py is larger than the limit of 4 MiB"),
        (lambda: heirs(limits.ANCESTORS + 1), "vllm_toy.user.C100 has more than 100 ancestors"),
        (lambda: heirs(5000), "user.py:2 leads through too long a chain"),
        (lambda: aliases(5000), "user.py:2 leads through too long a chain"),
    ],
    ids=["size", "ancestors", "thousands of ancestors", "aliases"],
)
def test_past_a_limit_the_run_is_refused(check, source, reason):
    result = check({USER: source()})
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert reason in result.stderr
