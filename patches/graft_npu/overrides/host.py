"""What differs when the CPU is the device."""

from typing import Any

from graft_npu.detection import host_mode
from graft_npu.overrides.registry import patches


@patches.replace("torch:Tensor.record_stream", why="Host mode has no streams to keep memory alive for", when=host_mode)
def record_stream(self: Any, stream: Any) -> None:
    pass


@patches.replace(
    "vllm.utils.torch_utils:set_torch_threads_for_runtime",
    why="vLLM drops to one thread once a model is loaded, but in host mode those threads run the model",
    when=host_mode,
)
def keep_threads() -> None:
    pass


def pack_weight(original: Any, self: Any, layer: Any) -> None:
    from graft_kernels.npu.host.linear import pack

    original(self, layer)
    if type(layer).__name__ != "VocabParallelEmbedding":  # That one is only looked up.
        layer.packed_weight = pack(layer.weight.data)


for method in ("linear:UnquantizedLinearMethod", "vocab_parallel_embedding:UnquantizedEmbeddingMethod"):
    patches.wrap(
        f"vllm.model_executor.layers.{method}.process_weights_after_loading",
        by=pack_weight,
        why="vLLM lays weights out for the CPU only on its own CPU platform",
        when=host_mode,
    )


@patches.wrap(
    "vllm.model_executor.layers.utils:default_unquantized_gemm",
    why="Uses the weights so laid out, or float32 where the CPU lacks 16-bit arithmetic",
    when=host_mode,
)
def multiply(original: Any, layer: Any, x: Any, weight: Any, bias: Any = None) -> Any:
    from graft_kernels.npu.host import linear

    if (packed := getattr(layer, "packed_weight", None)) is not None:
        return linear.packed_product(x, packed, bias)
    if linear.gains_by_widening(x, weight):
        return linear.widened_product(x, weight, bias)
    return original(layer, x, weight, bias)
