"""The small overrides, each with and without its patch."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from graft_npu.runner.kernels import adapt
from tests.graft_npu.engines import MTP, PROMPTS, generate
from tests.graft_npu.lines import ON_NPU, PINNED, CallError


class Sorts(TorchDispatchMode):
    """The dtype and stability of each sort that reaches the device."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.overloadpacket is torch.ops.aten.sort:
            self.seen.append((args[0].dtype, (kwargs or {}).get("stable", False)))
        return operator(*args, **kwargs or {})


def sort_masks():
    import vllm.plugins
    from vllm.platforms import current_platform

    vllm.plugins.load_general_plugins()
    mask = torch.tensor([True, False, True, False], device=current_platform.device_type)
    with Sorts() as sorts:
        orders = [torch.argsort(mask), torch.argsort(mask[None], 1, True)[0], torch.argsort(input=mask, stable=True)]
        torch.argsort(mask.int())
        torch.argsort(mask.to("meta"))
    return [order.tolist() for order in orders], sorts.seen


@pytest.mark.slow
def test_argsort(lines):
    orders, seen = lines(PINNED).call(sort_masks)
    assert orders == [[1, 3, 0, 2], [0, 2, 1, 3], [1, 3, 0, 2]]
    assert seen == [(torch.float32, True)] * 3 + [(torch.int32, False), (torch.bool, False)]
    assert lines(PINNED).call(sort_masks, env={"GRAFT_DISABLE": "torch:argsort"})[1][0] == (torch.bool, False)


def capturing():
    """The answers while only the NPU's stream says yes."""
    import vllm.plugins
    from vllm.platforms import current_platform

    from graft_kernels import npu

    vllm.plugins.load_general_plugins()
    asked = [current_platform.is_current_stream_capturing, torch.cuda.is_current_stream_capturing]
    before = [ask() for ask in asked]
    npu.runtime().is_current_stream_capturing = lambda: True
    return before, [ask() for ask in asked]


@pytest.mark.slow
def test_the_npu_stream_says_whether_a_graph_is_being_captured(line):
    assert line.call(capturing) == ([False, False], [True, True])


def follows_a_switch_of_streams():
    import vllm.plugins
    from vllm.utils import torch_utils

    from graft_kernels import npu

    vllm.plugins.load_general_plugins()
    torch_utils.current_stream()
    other = torch.cuda.Stream()
    with torch.cuda.stream(other):
        npu.runtime().current_stream = lambda: other  # Host mode has only one.
        return torch_utils.current_stream() is other


@pytest.mark.slow
def test_vllm_knows_the_current_stream(lines):
    line = lines(PINNED)
    assert line.call(follows_a_switch_of_streams)
    assert not line.call(follows_a_switch_of_streams, env={"GRAFT_DISABLE": "vllm.*:current_stream"})


def pinned_memory_is_read_in_place():
    import vllm.plugins
    from vllm.utils import platform_utils

    vllm.plugins.load_general_plugins()
    platform_utils.is_pin_memory_available = lambda: True
    return platform_utils.is_uva_available()


@pytest.mark.slow
def test_pinned_memory_is_copied(line):
    assert not line.call(pinned_memory_is_read_in_place)
    assert line.call(pinned_memory_is_read_in_place, env={"GRAFT_DISABLE": "*is_uva_available"})


def test_an_argument_is_passed_only_where_taken():
    def older(table_ptr, table_stride, BLOCK): ...
    def newer(table_ptr, max_num_blocks_per_req, table_stride, BLOCK): ...
    def needs(table, max_num_blocks_per_req): ...
    def takes(table, max_num_blocks_per_req=None):
        return table, max_num_blocks_per_req

    assert adapt(older, takes)("table", 4, BLOCK=8, num_warps=1) == ("table", None)
    assert adapt(newer, takes)("table", 7, 4, BLOCK=8) == ("table", 7)
    with pytest.raises(TypeError, match="needs max_num_blocks_per_req"):
        adapt(older, needs)


def blocks(llm):
    return llm.llm_engine.vllm_config.cache_config.num_gpu_blocks


def shrink_the_operators_reach():
    from graft_kernels.npu import attention

    attention.MOST_CACHE_ELEMENTS = 40 * 2 * 128 * 2 * 64  # Blocks, keys and values, tokens, heads, head size.


@pytest.mark.slow
@pytest.mark.skipif(ON_NPU, reason="the figures are the host's")
def test_memory_is_profiled(line, tiny):
    options = {"kv_cache_memory_bytes": None, "look": blocks}
    run = line.call(generate, tiny("qwen3").path, PROMPTS[:1], gpu_memory_utilization=1 / 16, **options)
    assert 2**26 < run.seen * 2**17 < 2**28, "a sixteenth of 4 GiB, less what the model took"
    assert line.call(generate, tiny("qwen3.5").path, before=shrink_the_operators_reach, **options, **MTP).seen <= 40


def pretend_a_310p():
    from graft_kernels import npu

    npu.runtime().get_device_name = lambda device: "Ascend310P3"


@pytest.mark.slow
def test_a_310p_is_refused(lines, tiny):
    with pytest.raises(CallError, match="graft_npu does not support the 310P"):
        lines(PINNED).call(generate, tiny("qwen3").path, before=pretend_a_310p)


def remove_a_target():
    from vllm.v1.worker.gpu.block_table import BlockTables

    del BlockTables.compute_slot_mappings


@pytest.mark.slow
def test_a_patch_that_fails_stops_the_start(lines, tiny):
    with pytest.raises(CallError, match=r"PatchError: .*compute_slot_mappings"):
        lines(PINNED).call(generate, tiny("qwen3").path, before=remove_a_target)
