"""vLLM's attention backend interface, over `graft_kernels.npu.attention`."""

from typing import Any, ClassVar

import torch
from torch import Tensor
from vllm.v1.attention.backend import (
    AttentionBackend,
    AttentionImpl,
    AttentionMetadataBuilder,
    AttentionType,
    CommonAttentionMetadata,
)
from vllm.v1.kv_cache_layout import KVCacheLayout

from graft_kernels.npu.attention import BLOCK_SIZE, Batch, paged_attention
from graft_npu import support


class NpuAttentionBackend(AttentionBackend):
    supported_dtypes: ClassVar = [torch.bfloat16, torch.float16, torch.float32]

    @staticmethod
    def get_name() -> str:
        return "CUSTOM"

    @staticmethod
    def get_impl_cls() -> type[NpuAttention]:
        return NpuAttention

    @staticmethod
    def get_builder_cls() -> type[BatchBuilder]:
        return BatchBuilder

    @staticmethod
    def get_supported_kernel_block_sizes(kv_cache_spec: Any = None) -> list[int]:
        return [BLOCK_SIZE]

    @classmethod
    def supported_kv_cache_layouts(cls) -> tuple[KVCacheLayout, ...]:
        """A layer's blocks must be contiguous. What lies where inside a block is our own affair."""
        return (KVCacheLayout.LBHNC,)

    @classmethod
    def supports_device_cpu_query_lens_mismatch(cls) -> bool:
        return False


class BatchBuilder(AttentionMetadataBuilder):
    def __init__(self, kv_cache_spec: Any, layer_names: list[str], vllm_config: Any, device: torch.device) -> None:
        super().__init__(kv_cache_spec, layer_names, vllm_config, device)
        drafts = vllm_config.num_speculative_tokens
        # A verifying step runs the drafts and one token; a draft model then runs those and one more.
        self.unsure = drafts + 2 if drafts else 0

    def build(
        self, common_prefix_len: int, common_attn_metadata: CommonAttentionMetadata, fast_build: bool = False
    ) -> Batch:
        common, sequences = common_attn_metadata, common_attn_metadata.num_reqs
        return Batch(
            starts=common.query_start_loc_cpu[: sequences + 1].numpy().copy(),
            lengths=common.seq_lens[:sequences],
            bounds=common.seq_lens_cpu_upper_bound[:sequences].numpy().copy(),
            block_table=common.block_table_tensor,
            slots=common.slot_mapping[: common.num_actual_tokens],
            unsure=self.unsure,
        )


class NpuAttention(AttentionImpl):
    def __init__(
        self,
        num_heads: int,
        head_size: int,
        scale: float,
        num_kv_heads: int | None = None,
        alibi_slopes: list[float] | None = None,
        sliding_window: int | None = None,
        kv_cache_dtype: str = "auto",
        logits_soft_cap: float | None = None,
        attn_type: str = AttentionType.DECODER,
        kv_sharing_target_layer_name: str | None = None,
    ) -> None:
        support.refuse(
            {
                "ALiBi": alibi_slopes is not None,
                "sliding-window attention": sliding_window is not None,
                "soft-capped attention": logits_soft_cap,
                f"{attn_type} attention": attn_type != AttentionType.DECODER,
                "a KV cache shared between layers": kv_sharing_target_layer_name,
            }
        )
        self.num_heads, self.num_kv_heads = num_heads, num_kv_heads or num_heads
        self.head_size, self.scale, self.kv_cache_dtype = head_size, scale, kv_cache_dtype

    def forward(
        self,
        layer: torch.nn.Module,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        kv_cache: Tensor,
        attn_metadata: Batch | None,
        output: Tensor,
        output_scale: Tensor | None = None,
        output_block_scale: Tensor | None = None,
    ) -> Tensor:
        if attn_metadata is None:  # Memory is being profiled, and there is no cache yet.
            return output.zero_()
        cache = kv_cache.view(-1, 2, BLOCK_SIZE, self.num_kv_heads, self.head_size)
        paged_attention(query, key, value, cache, attn_metadata, self.scale, output)
        return output
