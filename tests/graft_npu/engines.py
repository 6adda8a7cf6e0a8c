"""What runs in a line's process: start an engine, generate, and report what happened."""

import random
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

V1, V2 = "vllm.v1.worker.gpu_model_runner", "vllm.v1.worker.gpu.model_runner"

SMALL = {
    "dtype": "float32",
    "skip_tokenizer_init": True,
    "max_model_len": 512,
    "max_num_seqs": 8,
    "max_num_batched_tokens": 96,  # Less than the longer prompts, so prefills are chunked and mix with decodes.
    "kv_cache_memory_bytes": 2**25,
    "disable_log_stats": False,
    "worker_extension_cls": f"{__name__}.Probe",
}
GREEDY = {"temperature": 0, "max_tokens": 20, "ignore_eos": True}
MTP = {"speculative_config": {"method": "mtp", "num_speculative_tokens": 3}}


def prompt(length, seed=0):
    return random.Random(seed).choices(range(250), k=length)


# Ragged; one of a single token; two that pass the end of a block while decoding; one of several blocks.
PROMPTS = [prompt(length, seed) for seed, length in enumerate([5, 1, 120, 33, 250, 300, 126])]


@dataclass(frozen=True)
class Output:
    tokens: list
    text: str
    logprobs: list
    """For each token, a mapping from the reported tokens to their log probabilities."""
    prompt_logprobs: list
    cached: int

    @classmethod
    def of(cls, request):
        def plain(steps):
            return [{token: entry.logprob for token, entry in step.items()} for step in steps or [] if step]

        (output,) = request.outputs
        logprobs = plain(output.logprobs), plain(request.prompt_logprobs)
        return cls(list(output.token_ids), output.text, *logprobs, request.num_cached_tokens)


@dataclass(frozen=True)
class Run:
    outputs: list
    """For each round, the output of each request."""
    calls: Counter
    """Of each operator, while generating, where the worker is in this process."""
    metrics: dict
    runners: list
    """The module of each worker's model runner."""
    seen: object

    @property
    def acceptance(self):
        """How many drafts were kept, and how many were made."""
        return self.metrics["vllm:spec_decode_num_accepted_tokens"], self.metrics["vllm:spec_decode_num_draft_tokens"]

    def tokens(self, round=0):
        return [output.tokens for output in self.outputs[round]]


@contextmanager
def engine(model, **options):
    from vllm import LLM

    llm = LLM(model, **SMALL | options)
    try:
        yield llm
    finally:
        llm.llm_engine.engine_core.shutdown()


def generate(model, *rounds, before=None, look=None, **options):
    """A round is a list of prompts, each alone or with its sampling parameters. `look` gets the engine last."""
    from vllm import SamplingParams

    calls = _count_operators()
    if before:
        before()
    with engine(model, **options) as llm:
        calls.clear()
        outputs = []
        for requests in rounds:
            pairs = [request if isinstance(request, tuple) else (request, {}) for request in requests]
            parameters = [SamplingParams(**GREEDY | changes) for _, changes in pairs]
            answers = llm.generate([given for given, _ in pairs], parameters, use_tqdm=False)
            outputs.append(list(map(Output.of, answers)))
        metrics = {metric.name: metric.value for metric in llm.get_metrics() if hasattr(metric, "value")}
        return Run(outputs, calls.copy(), metrics, llm.collective_rpc("runner_module"), look and look(llm))


def _count_operators():
    from graft_kernels import npu
    from graft_kernels.npu import host

    def count(name, operator, *args, **kwargs):
        calls[name] += 1
        return operator(*args, **kwargs)

    calls, operators = Counter(), npu.operators()
    for name in vars(host.operators):
        setattr(operators, name, partial(count, name, getattr(operators, name)))
    return calls


class Probe:
    """Mixed into each worker."""

    def runner_module(self):
        return type(self.model_runner).__module__
