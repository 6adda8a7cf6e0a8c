"""What only a GPU can show."""

from dataclasses import replace

import pytest
import torch

from graft_kernels import Path
from graft_kernels.layer import Heads
from tests.graft_kernels.calls import Layer
from tests.graft_kernels.recurrence import error, recurrence

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

QWEN = Layer(Heads(16, 128, 32, 128), torch.bfloat16, torch.bfloat16, strided=True, device="cuda")
SHARD = Heads(4, 128, 8, 128)
CALLS = {
    "prefill": lambda layer: layer.prefill([300, 64, 1, 129], has_state=[True, False, True, True]),
    "cut prefill": lambda layer: replace(layer, heads=SHARD).prefill([5, 3000, 64], has_state=[False, True, True]),
    "decode": lambda layer: layer.decode(9),
    "speculate": lambda layer: layer.speculate([4, 2, 4, 1, 3], 4),
}


@pytest.mark.parametrize("decay", [1e-3, 0.1, 10.0])
@pytest.mark.parametrize("state_dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("kind", CALLS)
def test_our_error_is_no_larger_than_vllms(kind, state_dtype, decay):
    assert_no_worse_than_vllm(CALLS[kind](replace(QWEN, state_dtype=state_dtype, decay=decay)))


@pytest.mark.parametrize("kind", ["prefill", "cut prefill"])
def test_nor_is_it_where_memory_is_long(kind):
    call = CALLS[kind](replace(QWEN, state_dtype=torch.float32, decay=5e-6))
    call.b.sub_(8)
    assert_no_worse_than_vllm(call)


def assert_no_worse_than_vllm(call):
    from tests.graft_kernels import upstream

    expected, theirs = recurrence(call), call.copy()
    their_out = upstream.KERNELS[call.function.__name__][0](theirs)()
    assert error(call(), expected.out) <= error(their_out, expected.out) < 0.02
    assert error(call.cache.state, expected.state) <= error(theirs.cache.state, expected.state) < 0.02


@pytest.mark.parametrize("kind", CALLS)
def test_a_captured_graph_follows_new_indices(kind):
    call = CALLS[kind](QWEN)
    out = call().zero_()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call(out=out)
    for name, index in call.indices.items():
        index.copy_(index[-1] - index.flip(0) if name == "starts" else index.flip(0))
    call.indices["slots"][1] = 0
    expected = recurrence(call)
    graph.replay()
    assert error(out, expected.out) < 0.01
    assert error(call.cache.state, expected.state) < 0.01


FULL = {
    "prefill": lambda: QWEN.prefill([700, 1, 64] * 6),
    "cut prefill": lambda: replace(QWEN, heads=SHARD, decay=1e-3).prefill([*[1] * 40, 4000, 3000, 900]),
    "uncut prefill": lambda: replace(QWEN, heads=SHARD).prefill([200] * 20),
    "decode 16": lambda: QWEN.decode(16),
    "decode 200": lambda: QWEN.decode(200),
    "speculate": lambda: QWEN.speculate([4] * 70, 4),
}


@pytest.mark.parametrize("kind", FULL)
def test_full_batches_give_the_same_bits_every_time(kind):
    # A race between programs, or between launches that overlap, would show here.
    call = FULL[kind]()
    first = call.copy()
    out = first()
    assert error(out, call.copy()(path=Path.PYTORCH).double()) < 0.01
    for _ in range(10):
        again = call.copy()
        assert torch.equal(again(), out)
        assert torch.equal(again.cache.state, first.cache.state)
        assert torch.equal(again.cache.conv, first.cache.conv)


@pytest.mark.parametrize("heads", [QWEN.heads, SHARD], ids=["whole", "cut"])
def test_calls_in_a_row_see_each_others_states(heads):
    # Nothing lies between the calls, so only our own waits keep one's early loads behind the other's stores.
    layer = replace(QWEN, heads=heads)
    step = layer.speculate([4, 4], 4, slots=[[1, 2, 3, 4], [5, 6, 7, 8]], accepted=[1, 1])
    prompt, token = layer.prefill([3000, 64], slots=[1, 5]), layer.decode(2, slots=[1, 5])
    calls = [prompt, prompt, *[token] * 20, step, step, token, prompt]

    together, apart = step.copy().cache, step.copy().cache
    expected = []
    for call in calls:
        expected.append(replace(call, cache=apart)())
        torch.cuda.synchronize()
    found, graph = [torch.zeros_like(out) for out in expected], torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call, out in zip(calls, found, strict=True):
            replace(call, cache=together)(out=out)
    graph.replay()
    assert [torch.equal(*outs) for outs in zip(found, expected, strict=True)] == [True] * len(calls)
    assert torch.equal(together.state, apart.state)
