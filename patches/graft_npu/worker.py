"""vLLM's worker, without what only CUDA has. Device set-up and memory profiling stay upstream's."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from vllm.config import get_layers_from_vllm_config
from vllm.model_executor.layers.attention import Attention
from vllm.utils.gc_utils import freeze_gc_heap
from vllm.utils.torch_utils import set_random_seed
from vllm.v1.worker.gpu_worker import Worker
from vllm.v1.worker.worker_base import CompilationTimes

import graft
from graft_kernels.npu.attention import MOST_CACHE_ELEMENTS
from graft_npu import layers, v1
from graft_npu.attention import NpuAttentionBackend


class NpuWorker(Worker):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        layers.register()
        if v1.present():
            from graft_npu.v1 import draft_model

            draft_model.make_optional()

    if graft.has("vllm.v1.worker.gpu_worker:Worker._validate_triton"):

        def _validate_triton(self) -> None:
            """The runner's Triton kernels are all replaced."""

    def _maybe_get_memory_pool_context(self, tag: str) -> AbstractContextManager[None]:
        """Pools serve sleep mode, which is refused."""
        return nullcontext()

    def get_supported_kv_cache_layouts(self) -> list[str]:
        """All ranks must give one answer, even a pipeline stage that has no attention layer."""
        return [layout.name for layout in NpuAttentionBackend.supported_kv_cache_layouts()]

    def determine_available_memory(self) -> int:
        """No more than the attention operator can address. A hybrid model has few attention layers to share it out."""
        attention_layers = len(get_layers_from_vllm_config(self.vllm_config, Attention))
        addressable = attention_layers * MOST_CACHE_ELEMENTS * self.model_config.dtype.itemsize
        available = int(super().determine_available_memory())
        return min(available, addressable or available)

    @torch.inference_mode()
    def compile_or_warm_up_model(self) -> CompilationTimes:
        """Nothing is compiled, tuned or captured."""
        set_random_seed(self.model_config.seed)
        freeze_gc_heap()
        return CompilationTimes(language_model=0.0, encoder=0.0)
