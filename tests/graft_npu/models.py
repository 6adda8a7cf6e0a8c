"""Tiny seeded models of each architecture, saved as checkpoints, with transformers as the reference."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers.pre_tokenizers import ByteLevel

VOCABULARY = 256
LONGEST = 512

DENSE = {
    "vocab_size": VOCABULARY,
    "max_position_embeddings": LONGEST,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "eos_token_id": None,
}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
SHARED_EXPERT = {"shared_expert_intermediate_size": 32}
HYBRID = DENSE | {
    "num_hidden_layers": 3,
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "head_dim": 64,
    "linear_num_key_heads": 4,
    "linear_num_value_heads": 8,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "partial_rotary_factor": 0.5},
}
# The size of head that Ascend's chunked operator takes. The state then fills more than one block of attention.
WIDE_HEADS = {
    "linear_num_key_heads": 1,
    "linear_num_value_heads": 2,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
}
THREE_AXES = {
    "rope_parameters": HYBRID["rope_parameters"] | {"mrope_section": [6, 5, 5], "mrope_interleaved": True},
}
YARN = {"rope_type": "yarn", "rope_theta": 1e4, "factor": 2.0, "original_max_position_embeddings": LONGEST // 2}
LLAMA3 = YARN | {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
VISION = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 64}
SPECIAL_TOKENS = {
    "image_token_id": 252,
    "video_token_id": 253,
    "vision_start_token_id": 254,
    "vision_end_token_id": 255,
}

CONFIGS = {
    "llama3": ("LlamaForCausalLM", DENSE | {"rope_parameters": LLAMA3}),
    "qwen3": ("Qwen3ForCausalLM", DENSE),
    "qwen3-moe": ("Qwen3MoeForCausalLM", DENSE | EXPERTS | {"norm_topk_prob": True, "rope_parameters": YARN}),
    "qwen3-next": ("Qwen3NextForCausalLM", HYBRID | EXPERTS | SHARED_EXPERT),
    "qwen3.5": ("Qwen3_5ForCausalLM", HYBRID | THREE_AXES),
    "qwen3.5-wide": ("Qwen3_5ForCausalLM", HYBRID | THREE_AXES | WIDE_HEADS),
    "qwen3.5-moe": ("Qwen3_5MoeForCausalLM", HYBRID | THREE_AXES | EXPERTS | SHARED_EXPERT),
    "qwen3.5-vision": (
        "Qwen3_5ForConditionalGeneration",
        {"text_config": HYBRID | THREE_AXES, "vision_config": VISION, **SPECIAL_TOKENS},
    ),
    "qwen3.5-moe-vision": (
        "Qwen3_5MoeForConditionalGeneration",
        {"text_config": HYBRID | THREE_AXES | EXPERTS | SHARED_EXPERT, "vision_config": VISION, **SPECIAL_TOKENS},
    ),
}


@dataclass(frozen=True)
class Model:
    path: str
    reference: transformers.PreTrainedModel

    @torch.inference_mode()
    def logits(self, prompt, output):
        """The float32 logits that each token of the output was chosen from."""
        return self.reference(torch.tensor([prompt + output[:-1]]), use_cache=False).logits[0, len(prompt) - 1 :]

    def continuation(self, prompt, length):
        return self.reference.generate(torch.tensor([prompt]), max_new_tokens=length)[0, len(prompt) :].tolist()

    def greedy(self, prompts, outputs):
        """Equal to `outputs` exactly if they are transformers' greedy continuations. Cheaper than generating them."""
        return [self.logits(*pair).argmax(1).tolist() for pair in zip(prompts, outputs, strict=True)]

    def logprob_error(self, prompts, outputs):
        """The furthest that a reported log probability is from transformers' in float32."""
        return max(
            abs(expected[token].item() - reported)
            for prompt, output in zip(prompts, outputs, strict=True)
            for expected, step in zip(self.logits(prompt, output.tokens).log_softmax(1), output.logprobs, strict=True)
            for token, reported in step.items()
        )


def build(name, folder: Path):
    architecture, options = CONFIGS[name]
    model_class = getattr(transformers, architecture)
    torch.manual_seed(0)
    model = model_class(model_class.config_class(**json.loads(json.dumps(options)))).eval()
    _enliven(model)
    model.save_pretrained(folder)
    _add_processor(folder)
    if "linear_attention" in json.dumps(options):
        _add_draft_layer(folder)
    return Model(str(folder), model)


@torch.no_grad()
def _enliven(model):
    """With the usual small weights a model repeats one token, whatever its caches hold."""
    for name, parameter in model.named_parameters():
        if name.endswith("A_log"):
            parameter.uniform_(-5, -2)  # A state that lasts for hundreds of tokens.
        elif "embed_tokens" in name:
            parameter.normal_()
        elif parameter.ndim == 1:
            parameter.add_(0.1 * torch.randn_like(parameter))
        else:
            residual = name.removesuffix(".weight").endswith(("o_proj", "out_proj", "down_proj"))
            parameter.normal_(std=(0.4 if residual else 1) / parameter.shape[-1] ** 0.5)
        parameter.copy_(parameter.bfloat16())  # The same weights in every dtype.


def _add_processor(folder):
    """A tokenizer with a token for each of most bytes, and what Qwen3.5 needs to read an image."""
    special = ["<|endoftext|>", "<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>"]
    letters = sorted(ByteLevel.alphabet())[: VOCABULARY - len(special)]
    vocabulary = {token: index for index, token in enumerate(letters + special)}
    tokenizer = transformers.Qwen2Tokenizer(vocab=vocabulary, merges=[], extra_special_tokens=special)
    patches = {"patch_size": 16, "size": {"shortest_edge": 32**2, "longest_edge": 128**2}}
    images, videos = transformers.Qwen2VLImageProcessor(**patches), transformers.Qwen3VLVideoProcessor(**patches)
    transformers.Qwen3VLProcessor(images, tokenizer, videos).save_pretrained(folder)


def _add_draft_layer(folder):
    """An MTP layer that mostly goes by the last token, as the model does. So some drafts are kept, and some not."""
    weights = load_file(folder / "model.safetensors")
    draft = {
        f"mtp.layers.0.{name.partition('.layers.1.')[2]}": w for name, w in weights.items() if ".layers.1." in name
    }
    size = DENSE["hidden_size"]
    draft["mtp.fc.weight"] = torch.cat([torch.eye(size), 0.1 * torch.eye(size)], dim=1)
    for norm in ("norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden"):
        draft[f"mtp.{norm}.weight"] = torch.zeros(size)
    save_file(weights | {name: w.clone() for name, w in draft.items()}, folder / "model.safetensors", {"format": "pt"})

    config = json.loads((folder / "config.json").read_text())
    config.get("text_config", config).update(mtp_num_hidden_layers=1, num_nextn_predict_layers=1)
    (folder / "config.json").write_text(json.dumps(config))


def first_layer_of(target, folder: Path):
    """A draft model that is often right."""
    model = type(target.reference).from_pretrained(target.path, num_hidden_layers=1, layer_types=["full_attention"])
    model.save_pretrained(folder)
    return Model(str(folder), model)


def eagle3_head(target, folder: Path):
    """A draft head made of the target's first layer. Its drafts are poor, which leaves the output as it is."""
    sizes = {name: value for name, value in DENSE.items() if name != "num_hidden_layers"}
    layers = {"eagle_config": {"eagle_aux_hidden_state_layer_ids": [1, 2]}, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(**sizes, **layers, draft_vocab_size=VOCABULARY)
    config.architectures = ["LlamaForCausalLM"]
    config.save_pretrained(folder)
    torch.manual_seed(0)
    size, theirs = config.hidden_size, target.reference.state_dict()
    weights = {f"midlayer.{n.partition('.layers.0.')[2]}": w for n, w in theirs.items() if ".layers.0." in n}
    weights = {
        name: weight for name, weight in weights.items() if not name.endswith(("q_norm.weight", "k_norm.weight"))
    }
    for name in ("q_proj", "k_proj", "v_proj"):
        weights[f"midlayer.self_attn.{name}.weight"] = weights[f"midlayer.self_attn.{name}.weight"].repeat(1, 2)
    weights |= {"fc.weight": torch.eye(size).repeat(1, 2), "midlayer.hidden_norm.weight": torch.ones(size)}
    weights |= {"norm.weight": theirs["model.norm.weight"], "lm_head.weight": theirs["lm_head.weight"]}
    save_file({name: weight.clone() for name, weight in weights.items()}, folder / "model.safetensors")
    return str(folder)
