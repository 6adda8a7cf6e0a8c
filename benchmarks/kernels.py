"""Time a gated delta layer's core: on a GPU beside vLLM's Triton kernels, on the CPU beside a loop over tokens."""

import statistics
import sys
import time
import timeit
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import graft_kernels
from graft_kernels.layer import Heads
from tests.graft_kernels.calls import Layer
from tests.graft_kernels.recurrence import loop

QWEN = Layer(Heads(16, 128, 32, 128), torch.bfloat16, torch.bfloat16, strided=True, device="cuda")
RAGGED = [2048, 1300, 777, 512, 255, 64, 35, 1]
CACHE_BUSTER = 256 * 2**20
"""Bytes that pass between two uses of the same tensor. As in a model, a layer does not find its state in L2."""


def gpu_cases():
    """The shapes that the tiles were tuned on, then others."""

    def layer(keys, values, state_dtype=torch.bfloat16, dim=128):
        title = f"{keys}/{values} heads of {dim}, {state_dtype}"
        return title, replace(QWEN, heads=Heads(keys, dim, values, dim), state_dtype=state_dtype)

    yield *layer(16, 32), [[512], [8192], [1024] * 8, RAGGED], [1, 4, 8, 12, 16, 64, 256], [1, 16, 64, 256], 4
    prompts = [[3000], [200] * 20, [4000, *[1] * 40]]
    for tuned in (layer(16, 32, torch.float32), layer(16, 48), layer(4, 8)):
        yield *tuned, prompts, [3, 12, 100], [3, 100], 4
    print("\nNot tuned on:")
    prompts = [[300], [5000], [1500, 900, 70, 20]]
    for other in (layer(16, 16), layer(2, 8), layer(8, 24, torch.float32), layer(8, 16, dim=64)):
        yield *other, prompts, [2, 15, 90], [5, 90], 3


def calls(layer, prompts, batches, speculating, span):
    for lengths in prompts:
        shape = f"{len(lengths)} x {lengths[0]}" if len(set(lengths)) == 1 else f"ragged, {sum(lengths)}"
        yield f"prefill {shape}", partial(layer.prefill, lengths)
    for batch in batches:
        yield f"decode {batch}", partial(layer.decode, batch)
    for batch in speculating:
        yield f"speculate {batch} x {span}", partial(layer.speculate, [span] * batch, span)


def least_bytes(call):
    """Each input read once, and each output written once."""
    slots, heads = call.indices["slots"], call.cache.heads
    tokens = len(call.qkv) * (heads.channels + heads.values * (heads.value_dim + 2)) * call.qkv.element_size()
    return (
        tokens + (len(slots) + slots.numel()) * call.cache.state[0].nbytes + 2 * len(slots) * call.cache.conv[0].nbytes
    )


def least_arithmetic(call):
    """For each token, a state is multiplied with k, updated, and multiplied with q."""
    return 3 * 2 * len(call.qkv) * call.cache.state[0].numel()


def captured(runs):
    runs[0]()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for run in runs:
            run()
    return graph


def gpu_microseconds(*sides):
    """For each side, the median time of one of its runs, replayed one after another in a CUDA graph.

    The sides take turns. A card's launch latency has two levels, about 0.7 microseconds a layer apart, and preparing a
    side can move it from one to the other.
    """
    turns = [captured(runs) for runs in sides] * 24
    events = [torch.cuda.Event(enable_timing=True) for _ in range(len(turns) + 1)]
    events[0].record()
    for graph, event in zip(turns, events[1:], strict=True):
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    times = list(map(torch.cuda.Event.elapsed_time, events, events[1:]))
    return [statistics.median(times[i :: len(sides)]) * 1000 / len(runs) for i, runs in enumerate(sides)]


def host_microseconds(*sides):
    """For each side, the least time that the host takes to launch it, outside a graph."""
    turns = [[timeit.timeit(run, torch.cuda.synchronize, number=50) for run in sides] for _ in range(9)]
    return [min(times) * 1e6 / 50 for times in zip(*turns, strict=True)]


def layers_of(make):
    first = make()
    return [first, *(make() for _ in range(max(CACHE_BUSTER // least_bytes(first), 1)))]


def ours(call):
    return partial(call, out=call())


def on_gpu():
    from tests.graft_kernels import upstream

    source, copy = torch.randn(2, 2**28, device="cuda")
    bandwidth = 2 * source.nbytes / gpu_microseconds([partial(torch.neg, source, out=copy)])[0]
    print(f"{torch.cuda.get_device_name()}, {bandwidth / 1e6:.2f} TB/s measured; microseconds a layer")
    for title, *case in gpu_cases():
        print(f"\n{title:40}{'floor':>8}{'ours':>8}    vLLM   gain at best   its fused step")
        for name, make in calls(*case):
            layers = layers_of(make)
            kernels = [ours, *upstream.KERNELS[layers[0].function.__name__]]
            mine, *theirs = gpu_microseconds(*([kernel(call) for call in layers] for kernel in kernels))
            floor = least_bytes(layers[0]) / bandwidth
            usual, *fused = (f"{other:8.1f} {other / mine:5.2f}x" for other in theirs)
            print(f"{name:40}{floor:8.1f}{mine:8.1f}{usual}{theirs[0] / floor:7.2f}x", *fused, flush=True)

    print(f"\n{'On the host, outside a graph':48}{'ours':>8}{'vLLM':>8}")
    for name, make in calls(QWEN, [], [4], [16], 4):
        call = make()
        mine, theirs = host_microseconds(ours(call), upstream.KERNELS[call.function.__name__][0](call))
        print(f"{name:48}{mine:8.0f}{theirs:8.0f}")


def cpu_milliseconds(run):
    times = []
    for _ in range(7):
        before = time.process_time()
        run()
        times.append(time.process_time() - before)
    return min(times) * 1000


def on_cpu():
    torch.set_num_threads(1)
    qwen = replace(QWEN, dtype=torch.float32, state_dtype=torch.float32, device="cpu")
    memory, square = torch.randn(2**25), torch.randn(1024, 1024)
    bandwidth = 2 * memory.nbytes / cpu_milliseconds(memory.neg_)
    speed = 2 * len(square) ** 3 / cpu_milliseconds(partial(torch.mm, square, square))
    print(f"One CPU thread, {bandwidth / 1e6:.0f} GB/s and {speed / 1e6:.0f} GFLOP/s measured; milliseconds a layer")
    for heads in (qwen.heads, Heads(2, 32, 4, 32)):
        title = f"{heads.values} value heads of {heads.value_dim}"
        print(f"\n{title:40}{'floor':>8}{'ours':>8}{'loop':>8}    gain at best")
        for name, make in calls(replace(qwen, heads=heads), [[512], [300, 130, 64, 17, 1]], [16, 64], [16, 64], 4):
            call = make()
            mine = cpu_milliseconds(partial(call, path=graft_kernels.Path.PYTORCH))
            looped = cpu_milliseconds(partial(loop, call, call.cache.conv, call.cache.state))
            floor = max(least_bytes(call) / bandwidth, least_arithmetic(call) / speed)
            ratios = f"{looped / mine:7.1f}x{looped / floor:7.0f}x"
            print(f"{name:40}{floor:8.2f}{mine:8.2f}{looped:8.2f}{ratios}", flush=True)


if __name__ == "__main__":
    if torch.cuda.is_available():
        on_gpu()
        print()
    on_cpu()
