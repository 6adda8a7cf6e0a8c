"""All that serves only the V1 model runner. Import these modules only if it is `present()`."""

import graft


def present() -> bool:
    return graft.has("vllm.config.vllm:VllmConfig.use_v2_model_runner")
