import textwrap

import pytest

from tests.main2main.rewrites.pairs import GUARD, MAIN, Pair

BODY = """\
sizes = [len(each) for each in requests]
total = sum(sizes)
if total > self.limit:
    total = self.limit
padded = round(total / 3)
longest = max(sizes)
report = {"total": total, "padded": padded, "longest": longest}
return report"""


def edited(*swaps):
    body = BODY
    for old, new in zip(swaps[::2], swaps[1::2], strict=True):
        assert old in body
        body = body.replace(old, new)
    return textwrap.indent(body, " " * 8)


def upstream(*swaps, top="", rest=""):
    return f"{top}class Runner:\n    limit = 9\n\n    def prepare(self, requests):\n{edited(*swaps)}\n{rest}"


def copy(*swaps, top="from vllm.core import Runner\n"):
    """With a line of the plugin's own."""
    body = edited("return report", "self.seen = True  # ours\nreturn report", *swaps)
    use = "print(Mine().prepare(['ab', 'cde']))"
    return f"{top}\nclass Mine(Runner):\n    def prepare(self, requests):\n{body}\n\n{use}\n"


def change(*swaps, **parts):
    return Pair(upstream(), upstream(*swaps, **parts))


@pytest.mark.parametrize(
    "swap",
    [
        ("total > self.limit", "total >= self.limit"),
        ("round(total / 3)", "round(total / 1 / 3)"),
        ("round(total / 3)", "round(total / 3, ndigits=None)"),
        ("padded = round(total / 3)", "# Never down.\npadded = round(total / 3 + 0.4)"),
        ("if total > self.limit:\n    total = self.limit", "total = min(total, self.limit)"),
        ("if total > self.limit:\n    total = self.limit\n", ""),
        ("    total = self.limit", "    total = self.limit\nelif total < 0:\n    total = 0"),
    ],
)
def test_upstreams_change_is_merged(swap):
    change(*swap).rewrites(copy(), copy(*swap))


def test_the_copys_own_layout_and_edits_in_the_same_statement_stay():
    ours = "round(\n    total / 3.0,  # ours\n{})"
    change("round(total / 3)", "round(total / 3, ndigits=None)").rewrites(
        copy("round(total / 3)", ours.format("")), copy("round(total / 3)", ours.format("    ndigits=None,\n"))
    )


def test_a_statement_that_the_copy_has_moved_is_found():
    moved = (
        "padded = round(total / 3)\n",
        "",
        "total = sum(sizes)",
        "total = sum(sizes)\npadded = round(total / 3, ndigits=None)",
    )
    change("total / 3", "total / 2.9").rewrites(copy(*moved), copy(*moved, "total / 3", "total / 2.9"))


def test_both_sides_add_an_operand():
    change("total > self.limit", "total > self.limit or total < 0").rewrites(
        copy("total > self.limit", "total > self.limit or not sizes"),
        copy("total > self.limit", "total > self.limit or not sizes or total < 0"),
    )


def test_the_imports_come_along():
    swap = ("round(total / 3)", "math.ceil(third(total))")
    pair = change(*swap, top="import math\n\ndef third(value):\n    return value / 3\n\n")
    pair.rewrites(copy(), copy(*swap, top="import math\n\nfrom vllm.core import Runner, third\n"))


def test_a_conflict_stays_open():
    pair = change("total / 3", "total / 4", "max(sizes)", "max(sizes, default=0)")
    pair.leaves(copy("total / 3", "total / 16"), "conflicts")


def test_a_variable_that_the_copy_still_needs_is_not_taken_away():
    pair = change("longest = max(sizes)\n", "", ', "longest": longest', "")
    pair.leaves(copy("self.seen = True", "self.seen = longest"), "`longest`")


def test_new_arguments_are_not_passed_to_the_plugins_own_function():
    def version(arguments):
        return upstream("round(total / 3)", f"pad({arguments})", top="def pad(size, to=3):\n    return size // to\n\n")

    top = "from vllm.core import Runner\n\ndef pad(length):\n    return 2\n"
    Pair(version("total + 1"), version("total + 1, to=4")).leaves(
        copy("round(total / 3)", "pad(total + 1)", top=top), "own version"
    )


def test_a_copy_gets_no_new_way_into_upstreams_kernels():
    fast = "\n    def fast(self, total):\n        return torch.ops.vllm.pad(total)\n"
    change("round(total / 3)", "self.fast(total)", rest=fast).leaves(copy(), "runs kernels")


def test_a_copy_does_not_read_new_state_that_other_code_keeps():
    keeper = "\n    def begin(self):\n        self.unit = 3\n"
    change("total / 3", "total / self.unit", rest=keeper).leaves(copy(), "kept by upstream's `begin`")


def test_a_call_that_upstream_may_now_make_elsewhere_stays():
    swap = ("longest =", "self.warm_up(total, sizes)\nlongest =")
    rest = "\n    def warm_up(self, *_): ...\n"
    Pair(upstream(*swap, rest=rest), upstream(rest=rest)).leaves(copy(*swap), "no longer calls `warm_up`")


def test_a_change_that_stands_alone_suits_the_release():
    swap = ("total > self.limit", "total >= self.limit")
    change(*swap).suits_both(copy(), copy(*swap))


def test_a_change_that_needs_the_rest_of_its_commit_is_guarded():
    pair = change("round(total / 3)", "self.pad(total)", rest="\n    def pad(self, size):\n        return 2\n")
    pair.leaves(copy(), "configure a `guard`", release=True)
    both = 'if vllm_version_is("1.0.0"):\n    padded = round(total / 3)\nelse:\n    padded = self.pad(total)'
    top = "from vllm.core import Runner\n\nfrom vllm_toy.utils import vllm_version_is\n"
    pair.shims(copy(), copy("padded = round(total / 3)", both, top=top), guard=GUARD)


def test_work_is_not_left_to_a_new_method_of_another_object():
    padder = "class Padder:\n    unit = 3\n{}\n"
    method = "\n    def pad(self, size):\n        return size // self.unit\n"
    new = upstream("round(total / 3)", "self.padder.pad(total)", top=padder.format(method))
    Pair(upstream(top=padder.format("")), new).leaves(copy(), "a new method, `pad`")


def test_a_copy_does_not_warm_up_upstreams_kernels():
    rest = "\n    def warm_up_kernels(self):\n        self.attend(0)\n"
    change("longest =", "self.warm_up_kernels()\nlongest =", rest=rest).leaves(copy(), "runs kernels")


def test_a_write_stays_if_the_copy_lacks_the_one_that_made_it_needless():
    trim = ("longest =", "del self.queue.items[total:]\nlongest =")
    reset = ("padded = round", "self.queue.items = []\npadded = round")
    Pair(upstream(*trim, *reset), upstream(*reset)).leaves(copy(*trim), "a statement that the copy does not have")


def test_a_class_that_only_looks_like_upstreams_is_left_alone():
    fork = copy(top="").replace("Mine(Runner)", "Runner").replace("Mine()", "Runner()")
    change("total > self.limit", "total >= self.limit").leaves(fork, "the plugin's own class")


def test_a_branch_that_the_plugin_steers_by_stays():
    branch = ("longest =", "if self.model.is_gated:\n    padded += 1\nlongest =")
    model = "class Model:\n    gate = 1\n{}\n"
    gated = "\n    @property\n    def is_gated(self):\n        return bool(self.gate) and self.old\n"
    pair = Pair(upstream(*branch, top=model.format(gated)), upstream(top=model.format("")))
    top = "from vllm.core import Runner\n\ndef ungate(model):\n    model.gate = None\n"
    pair.leaves(copy(*branch, top=top), "its own value for `gate`")


def test_a_new_branch_on_a_value_that_the_copy_has_fixed_is_left_out():
    pair = change(
        "total = self.limit", "total = self.limit\nif longest > 8:\n    total += 1", "total / 3", "total / 3.0"
    )
    pair.leaves(copy("max(sizes)", "4"), "has fixed as `4`")


def test_a_new_attribute_is_set_beside_the_copys_own_lines():
    ours = ("longest =", "self.device = 'npu'\nlongest =")
    theirs = ("round(total / 3)", "round(total / 3.0)\nself.sizes = sizes")
    change(*theirs).rewrites(copy(*ours), copy(*ours, *theirs))


def test_new_arguments_go_to_a_subclass_that_hands_them_on():
    def version(arguments):
        top = "class Pad:\n    def __init__(self, size, to=3):\n        self.size = size // to\n\n"
        return upstream("round(total / 3)", f"round(total / 3) + 0 * Pad({arguments}).size", top=top)

    def mine(arguments):
        top = "from vllm.core import Pad, Runner\n\nclass MyPad(Pad): ...\n"
        return copy("round(total / 3)", f"round(total / 3) + 0 * MyPad({arguments}).size", top=top)

    Pair(version("total"), version("total, to=4")).rewrites(mine("total"), mine("total, to=4"))


def test_a_statement_that_gets_short_is_not_left_wrapped():
    change("round(total / 3)", "2").rewrites(
        copy("round(total / 3)", "(\n    round(total / 3)\n)"), copy("round(total / 3)", "2")
    )


def test_a_statement_that_another_method_shares_changes_too():
    old, new = "longest = max(sizes + [self.limit - 9])", "longest = self.longest(sizes)"
    rest = "\n    def longest(self, sizes):\n        return max(sizes)\n"
    code = "from vllm.core import Runner\n\nclass Mine(Runner):\n    def show(self, sizes):\n        {}\n"
    code += "        print(longest)\n\nMine().show([1, 2])\n"
    line = "longest = max(sizes)"
    Pair(upstream(line, old), upstream(line, new, rest=rest)).rewrites(code.format(old), code.format(new))


def test_a_break_does_not_wait_for_an_unrelated_conflict_in_another_file():
    def rounded(code, parameter):
        return code.replace("requests):", f"requests, {parameter}):").replace("total / 3", "total / unit")

    def second(code):
        return code.replace("Runner", "Second").replace("vllm.core", "vllm.second").replace("prepare", "plan")

    user = "\n    def run(self):\n        return self.prepare([], unit=3)\n"
    pair = Pair(
        {"vllm/core.py": upstream(), "vllm/second.py": second(upstream())},
        {
            "vllm/core.py": rounded(upstream(), "unit=3") + user,
            "vllm/second.py": second(upstream("> self.limit", "> self.most")),
        },
    )
    other = second(copy("> self.limit", "> self.least"))
    _, result, remaining = pair.apply({MAIN: copy(), "vllm_toy/other.py": other}, release=False, guard=None)
    assert [each.site.file for each in remaining] == ["vllm_toy/other.py"]
    assert result.files == {MAIN: rounded(copy(), "unit=3").encode()}
