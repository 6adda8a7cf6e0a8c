import pytest

from tests.main2main.rewrites.pairs import GUARD, Pair


def look_up(kinds, values, targets="", use="blocks"):
    caller = f"\ndef schedule(request):\n    {targets} = look_up()\n    return {use}\n" if targets else ""
    return f"def look_up() -> {kinds}:\n    size, spare = 2, 7\n    return {values}\n{caller}"


def plugin(targets, shown="blocks, size", name="plan", top=""):
    return (
        f"from vllm.core import look_up\n{top}\ndef {name}(request):\n    {targets} = look_up()\n"
        f"    print({shown})\n\n{name}({name})\n"
    )


PAIR = "tuple[str, int]", "'a', size"
TRIPLE = "tuple[str, int, int]", "'a', size, spare"
GROWN = Pair(look_up(*PAIR), look_up(*TRIPLE))


@pytest.mark.parametrize(
    ("new", "targets"),
    [
        (TRIPLE, "blocks, size, _"),
        (("tuple[str, int, int]", "'a', spare, size"), "blocks, _, size"),
        (("tuple[bool, str, int]", "True, 'a', 2"), "_, blocks, size"),
    ],
)
def test_a_new_part_is_dropped(new, targets):
    Pair(look_up(*PAIR), look_up(*new)).rewrites(plugin("blocks, size"), plugin(targets))


def test_a_value_becomes_part_of_a_tuple():
    Pair(look_up("str", "'a'"), look_up(*PAIR)).rewrites(plugin("blocks", "blocks"), plugin("blocks, _", "blocks"))


def test_a_part_that_is_gone_goes_if_it_was_unused():
    pair = Pair(look_up(*TRIPLE), look_up(*PAIR))
    pair.rewrites(plugin("blocks, size, spare"), plugin("blocks, size"))
    pair.leaves(plugin("blocks, size, spare", "spare"), "no longer returns `spare`")


def test_what_upstream_keeps_on_an_object_is_kept_there():
    pair = Pair(look_up(*PAIR, "blocks, size"), look_up(*TRIPLE, "blocks, size, request.spare"))
    pair.rewrites(plugin("blocks, size"), plugin("blocks, size, request.spare"))
    pair.leaves(plugin("names, size", "names"), "keeps the new part")


def test_a_part_that_upstreams_version_of_the_caller_acts_on_is_not_dropped():
    pair = Pair(look_up(*PAIR, "blocks, size"), look_up(*TRIPLE, "blocks, size, spare", "blocks * spare"))
    pair.leaves(plugin("blocks, size", name="schedule"), "acts on the new `spare`")


def test_parts_that_cannot_be_told_apart_are_left():
    Pair(look_up(*PAIR), look_up("tuple[str, int, int]", "'a', 1, 2")).leaves(plugin("blocks, size"), "not plain")


@pytest.mark.parametrize(
    "own",
    ["\nclass Mine:\n    def look_up(self):\n        return 'b', 1\n", "import vllm.core\nvllm.core.look_up = tuple\n"],
)
def test_a_call_that_may_reach_the_plugins_own_version_is_left(own):
    GROWN.leaves(plugin("blocks, size", top=own), "of its own")


def test_the_release_keeps_the_old_targets():
    both = 'if vllm_version_is("1.0.0"):\n        blocks, size = look_up()\n    else:\n        blocks, size, _'
    after = plugin(both, top="\nfrom vllm_toy.utils import vllm_version_is\n")
    GROWN.shims(plugin("blocks, size"), after, guard=GUARD)
