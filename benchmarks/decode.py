"""Greedy decoding of SmolLM2-135M in host mode, beside transformers' `generate`, in tokens a second.

Both run in this process, on one thread, turn by turn. The clock is CPU time, so other work on the machine matters
little. A run of one token is subtracted from each, which leaves out the prompt; each figure is the best of three.
"""

import os

os.environ |= {"GRAFT_DEVICE": "host", "OMP_NUM_THREADS": "1", "VLLM_ENABLE_V1_MULTIPROCESSING": "0"}
os.environ |= {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")

import time
from collections.abc import Callable, Iterator
from functools import partial

import torch
import transformers
import vllm

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT_TOKENS, NEW_TOKENS, REPEATS = 32, 48, 3

type Generate = Callable[[int], object]


def seconds(generate: Generate, tokens: int) -> float:
    start = time.process_time()
    generate(tokens)
    return time.process_time() - start


def steps_a_second(*contenders: Generate) -> list[float]:
    turns = [[(seconds(each, 1), seconds(each, 1 + NEW_TOKENS)) for each in contenders] for _ in range(REPEATS)]
    return [NEW_TOKENS / float(long - short) for short, long in torch.tensor(turns).amin(0)]


def compare(dtype: str) -> Iterator[str]:
    sizes = {"max_model_len": 512, "max_num_seqs": 16, "max_num_batched_tokens": 512, "kv_cache_memory_bytes": 2**28}
    llm = vllm.LLM(MODEL, dtype=dtype, enable_prefix_caching=False, use_tqdm_on_load=False, **sizes)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype)

    def ours(prompts: torch.Tensor, tokens: int) -> object:
        parameters = vllm.SamplingParams(temperature=0, max_tokens=tokens, ignore_eos=True)
        return llm.generate(prompts.tolist(), parameters, use_tqdm=False)

    @torch.inference_mode()
    def theirs(prompts: torch.Tensor, tokens: int) -> object:
        mask = torch.ones_like(prompts)
        return model.generate(prompts, attention_mask=mask, max_new_tokens=tokens, eos_token_id=None, do_sample=False)

    for batch in (1, 16):
        prompts = torch.randint(100, 40_000, (batch, PROMPT_TOKENS), generator=torch.Generator().manual_seed(0))
        mine, peer = (batch * rate for rate in steps_a_second(partial(ours, prompts), partial(theirs, prompts)))
        yield f"| {dtype} | {batch} | {mine:.0f} | {peer:.0f} | {mine / peer:.2f} |"
    llm.llm_engine.engine_core.shutdown()


def main() -> None:
    transformers.logging.disable_progress_bar()
    rows = [row for dtype in ("bfloat16", "float32") for row in compare(dtype)]
    print(f"vLLM {vllm.__version__}, transformers {transformers.__version__}\n")
    print("| dtype | Batch | graft_npu | transformers | Ratio |", "|---|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
