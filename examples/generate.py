"""Generate text with stock vLLM on the Ascend platform, then list the patches that made it possible.

Without an NPU: GRAFT_DEVICE=host python examples/generate.py
"""

import os

# The engine runs in this process, so that the table shows its patches, and keeps to this machine.
os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
os.environ["VLLM_NO_USAGE_STATS"] = "1"
os.environ["VLLM_HOST_IP"] = "127.0.0.1"
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
os.environ.setdefault("VLLM_LOGGING_LEVEL", "WARNING")

from vllm import LLM, SamplingParams

from graft.report import print_status
from graft_npu import detection
from graft_npu.overrides import patches

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = ["What is the capital of France?", "In one sentence, what does a compiler do?"]


def main() -> None:
    if not detection.has_device():
        raise SystemExit("No NPU was found. Set GRAFT_DEVICE=host to run the same code on the CPU.")
    llm = LLM(MODEL, max_model_len=512, max_num_seqs=4, max_num_batched_tokens=512, kv_cache_memory_bytes=2**26)
    chats = [[{"role": "user", "content": question}] for question in QUESTIONS]
    answers = llm.chat(chats, SamplingParams(temperature=0, max_tokens=48), use_tqdm=False)
    for question, answer in zip(QUESTIONS, answers, strict=True):
        print(f"\n> {question}\n{answer.outputs[0].text}")
    print()
    print_status(patches.status())


if __name__ == "__main__":
    main()
