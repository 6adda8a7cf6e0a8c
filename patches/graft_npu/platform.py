"""What vLLM asks of a platform. It imports this module while its own configuration classes are still loading."""

import os
from typing import TYPE_CHECKING, Any, ClassVar

import torch
from vllm.platforms.interface import Platform, PlatformEnum

from graft_kernels import npu
from graft_npu import support, v1

if TYPE_CHECKING:
    from vllm.config import VllmConfig
    from vllm.config.kernel import IrOpPriorityConfig


class NpuPlatform(Platform):
    _enum = PlatformEnum.OOT
    device_name = device_type = "cpu" if npu.host_mode() else "npu"
    dispatch_key = "CPU" if npu.host_mode() else "PrivateUse1"
    dist_backend = "gloo" if npu.host_mode() else "hccl"
    simple_compile_backend = "eager"

    ray_device_key = "NPU"
    device_control_env_var = "ASCEND_RT_VISIBLE_DEVICES"
    ray_noset_device_env_vars: ClassVar = ["RAY_EXPERIMENTAL_NOSET_ASCEND_RT_VISIBLE_DEVICES"]

    # Configuration

    @classmethod
    def apply_config_platform_defaults(cls, vllm_config: VllmConfig) -> None:
        from vllm.config import CompilationMode, CUDAGraphMode

        support.check(vllm_config)
        if v1.present():
            from graft_npu.v1 import choice

            choice.settle(vllm_config)
        compilation = vllm_config.compilation_config
        compilation.mode, compilation.cudagraph_mode = CompilationMode.NONE, CUDAGraphMode.NONE
        vllm_config.kernel_config.enable_jit_warmup = False

    @classmethod
    def check_and_update_config(cls, vllm_config: VllmConfig) -> None:
        parallel = vllm_config.parallel_config
        parallel.disable_custom_all_reduce = True
        if parallel.worker_cls == "auto":
            parallel.worker_cls = "graft_npu.worker.NpuWorker"
        if npu.runtime().is_initialized():  # The runtime does not survive a fork, and vLLM looks only for CUDA's.
            os.environ["VLLM_WORKER_MULTIPROC_METHOD"] = "spawn"

    @classmethod
    def validate_request(cls, processed_inputs: Any, params: Any) -> None:
        support.check_request(params)

    @classmethod
    def check_if_supports_dtype(cls, dtype: torch.dtype) -> None:
        """Every dtype runs, through operators or fallbacks. A worker asks this as soon as it has a device."""
        support.refuse({"the 310P, which lacks the attention and cache operators": "310P" in cls.get_device_name()})

    @classmethod
    def support_hybrid_kv_cache(cls) -> bool:
        return True

    @classmethod
    def check_runner_kv_caches_multi_layer(cls) -> None:
        """A draft layer may share its index with a layer of the target: each is bound to its cache by name."""

    # Kernels

    @classmethod
    def get_attn_backend_cls(cls, selected_backend: Any, attn_selector_config: Any, num_heads: Any = None) -> str:
        return "graft_npu.attention.NpuAttentionBackend"

    @classmethod
    def import_kernels(cls) -> None:
        """vLLM's compiled extensions are CUDA's."""

    @classmethod
    def import_ir_kernels(cls) -> None:
        import graft_npu.layers.norm  # noqa: F401

    @classmethod
    def get_default_ir_op_priority(cls, vllm_config: VllmConfig) -> IrOpPriorityConfig:
        from vllm.config.kernel import IrOpPriorityConfig

        return IrOpPriorityConfig.with_default(
            ["native"], rms_norm=["ascend", "native"], fused_add_rms_norm=["ascend", "native"]
        )

    @classmethod
    def register_triton_kernel_overrides(cls) -> None:
        from graft_npu.runner import registration

        registration.register()

    # The device

    @classmethod
    def device_at(cls, index: int) -> torch.device:
        return torch.device("cpu") if npu.host_mode() else torch.device("npu", index)

    @classmethod
    def set_device(cls, device: torch.device) -> None:
        npu.runtime().set_device(device)

    @classmethod
    def manual_seed_all(cls, seed: int) -> None:
        npu.runtime().manual_seed_all(seed)

    @classmethod
    def device_count(cls) -> int:
        return int(npu.runtime().device_count())

    @classmethod
    def get_device_name(cls, device_id: int = 0) -> str:
        return str(npu.runtime().get_device_name(device_id))

    @classmethod
    def get_current_memory_usage(cls, device: torch.device | None = None) -> float:
        return float(npu.runtime().memory_allocated(device))

    @classmethod
    def is_pin_memory_available(cls) -> bool:
        return not npu.host_mode()

    @classmethod
    def current_stream(cls) -> Any:
        return npu.runtime().current_stream()

    @classmethod
    def is_current_stream_capturing(cls) -> bool:
        return bool(npu.runtime().is_current_stream_capturing())
