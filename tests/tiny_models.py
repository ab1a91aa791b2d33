"""Tiny random models of real architectures, and the library's own plain way to run any model."""

import copy
import functools
import itertools
import json
import re

import pytest

from tests.needs import SMALL_MODEL

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytest.importorskip("llguidance")

# They borrow the commonest of SmolLM2's 49,152 tokens, which load much faster than all.
_VOCABULARY = 4096
_SIZES = {
    "vocab_size": _VOCABULARY,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 2048,
    "initializer_range": 0.3,  # large enough for attention to be far from uniform
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 2,
}
_LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
_WINDOWED = {
    "sliding_window": 24,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
}
_GEMMA3 = _WINDOWED | {"query_pre_attn_scalar": 5}
_GRANITE = {
    "embedding_multiplier": 3.0,
    "attention_multiplier": 0.2,
    "residual_multiplier": 0.5,
    "logits_scaling": 2.0,
}
_EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
_LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 10000.0,
    "short_factor": [1.0, 1.5],
    "long_factor": [4.0, 9.0],
    "partial_rotary_factor": 0.5,
}
_MINISTRAL3_ROPE = {
    "rope_type": "yarn",
    "rope_theta": 10000.0,
    "factor": 128.0,
    "original_max_position_embeddings": 16,
    "llama_4_scaling_beta": 0.5,
}
_MROPE = {"rope_type": "default", "rope_theta": 10000.0, "mrope_section": [2, 1, 1]}
_FULL_MROPE = _MROPE | {"partial_rotary_factor": 1.0}
_RECURRENT = {
    "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    "linear_key_head_dim": 8,
    "linear_value_head_dim": 4,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
_SHARED_EXPERTS = {
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 16,
    "shared_expert_intermediate_size": 16,
}
_EYES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
# Checkpoints that hold a vision model too: the type of their text model, and that of the rest.
_WITH_VISION = {
    "gemma3": ("gemma3_text", _EYES | {"num_attention_heads": 2}),
    "mistral3": ("ministral3", _EYES | {"num_attention_heads": 2, "head_dim": 8}),
    "qwen3_5": ("qwen3_5_text", _EYES | {"depth": 1, "num_heads": 2, "out_hidden_size": 32}),
    "qwen3_vl": ("qwen3_vl_text", _EYES | {"depth": 1, "num_heads": 2, "out_hidden_size": 32}),
}
BATCHED = {
    "llama": ("llama", {"rope_parameters": _LLAMA3_ROPE}),
    "qwen2": ("qwen2", {}),
    "qwen3": ("qwen3", {"use_sliding_window": True, "sliding_window": 24, "max_window_layers": 1}),
    "mistral": ("mistral", {"sliding_window": None}),
    "mistral-window": ("mistral", {"sliding_window": 24}),
    "ministral": ("ministral", _WINDOWED),
    "mistral3": ("mistral3", {"rope_parameters": _MINISTRAL3_ROPE}),
    "smollm3": ("smollm3", {"no_rope_layer_interval": 2}),
    "gemma3-text": ("gemma3_text", _GEMMA3),
    "gemma3": ("gemma3", _GEMMA3),
    "phi": ("phi", {}),
    "phi3": ("phi3", {"sliding_window": 24}),
    "phi4-mini": ("phi3", {"rope_parameters": _LONGROPE, "original_max_position_embeddings": 256}),
    "olmo": ("olmo", {"clip_qkv": 1.0}),
    "olmo2": ("olmo2", {}),
    "olmo3": ("olmo3", _WINDOWED),
    "olmoe": ("olmoe", {"num_experts": 4, "num_experts_per_tok": 2}),
    "granite": ("granite", _GRANITE),
    "granite-moe": ("granitemoe", _GRANITE | _EXPERTS),
    # For bfloat16, in which a near tie between two experts would fall by chance.
    "granite-all-experts": ("granitemoe", _GRANITE | _EXPERTS | {"num_experts_per_tok": 4}),
    "granite4": (
        "granitemoehybrid",
        _GRANITE
        | {"layer_types": ["attention"] * 3, "position_embedding_type": "rope"}
        | {"num_local_experts": 0, "shared_intermediate_size": 48, "mamba_n_heads": 4},
    ),
    "qwen3-moe": (
        "qwen3_moe",
        {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16},
    ),
    "qwen3-vl": ("qwen3_vl", {"rope_parameters": _MROPE}),
    "qwen3-next": ("qwen3_next", _RECURRENT | _SHARED_EXPERTS | {"partial_rotary_factor": 0.5}),
    "qwen3.5": ("qwen3_5", _RECURRENT | {"rope_parameters": _FULL_MROPE}),
    "qwen3.5-moe": (
        "qwen3_5_moe_text",
        _RECURRENT | _SHARED_EXPERTS | {"rope_parameters": _FULL_MROPE},
    ),
}
PLAIN = {
    "gemma2-capped": (
        "gemma2",
        {"sliding_window": 24, "attn_logit_softcapping": 0.5, "query_pre_attn_scalar": 8},
    ),
    "lfm2-hybrid": ("lfm2", {"layer_types": ["conv", "full_attention", "conv"]}),
}


@functools.cache
def _tokenizers():
    whole = transformers.AutoTokenizer.from_pretrained(SMALL_MODEL)
    model = json.loads(whole.backend_tokenizer.to_str())["model"]
    vocab = {piece: token for piece, token in model["vocab"].items() if token < _VOCABULARY}
    merges = [tuple(pair) for pair in model["merges"] if "".join(pair) in vocab]
    settings = whole.special_tokens_map | {"chat_template": whole.chat_template}
    return whole, type(whole)(vocab=vocab, merges=merges, **settings)


def tokenizer(path=None):
    """That of the tiny models, unless `path` is SmolLM2 itself."""
    whole, cut = _tokenizers()
    return whole if path == SMALL_MODEL else cut


def _loader(config):
    if config.model_type in _WITH_VISION:
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def random_network(name):
    model_type, settings = (BATCHED | PLAIN)[name]
    settings = copy.deepcopy(_SIZES | settings)
    if model_type in _WITH_VISION:
        text_type, eyes = _WITH_VISION[model_type]
        settings = {"text_config": settings | {"model_type": text_type}, "vision_config": {**eyes}}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **settings)
    network = _loader(config).from_config(config)
    for key, weight in network.named_parameters():
        if key.endswith("A_log"):  # else a recurrent state fades at once, and its faults with it
            weight.data.fill_(-3)
    return network


def save(network, folder):
    # What a hub model may ask for, and coopsim must not apply.
    network.generation_config.update(do_sample=True, top_k=1, repetition_penalty=5.0)
    network.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return str(folder)


@functools.cache
def _save(name, root):
    """In bfloat16, as the hub's models are."""
    return save(random_network(name).to(torch.bfloat16), root / f"tiny-{name}")


def model_path(name, tmp_path_factory):
    return SMALL_MODEL if name == "smollm" else _save(name, tmp_path_factory.getbasetemp())


@functools.lru_cache(maxsize=1)
def reference(path):
    return _loader(transformers.AutoConfig.from_pretrained(path)).from_pretrained(
        path, dtype=torch.float32, attn_implementation="eager"
    )


def chat_tokens(messages, path=None):
    turns = [{"role": role, "content": content} for role, content in messages]
    return tokenizer(path).apply_chat_template(turns, add_generation_prompt=True)["input_ids"]


def plain_pass(path, tokens, **arguments):
    """One prompt, with no cache and no batch."""
    with torch.no_grad():
        return reference(path)(torch.tensor([tokens]), use_cache=False, **arguments)


def plain_logprobs(path, tokens):
    return plain_pass(path, tokens, logits_to_keep=1).logits[0, -1].log_softmax(-1)


_TURNS = "{% for m in messages %}{{ m.content }} {% endfor %}Bot:"
THINKING_TEMPLATES = {
    "switch": "{{ strftime_now('%d %B %Y') }} "
    + _TURNS
    + "{% if enable_thinking is false %}{{ '<think></think>\\n\\n' }}{% endif %}",
    "opened": _TURNS + "{{ '<think>\\n' }}",
    "unprompted": _TURNS,
}


def thinker(folder, template, architecture="llama"):
    """A model that sees only its last token, and so says: <think> So </think> B, and stops."""
    words = copy.deepcopy(tokenizer())
    words.add_tokens(["<think>", "</think>"])
    words.chat_template = THINKING_TEMPLATES[template]
    model_type, settings = (BATCHED | PLAIN)[architecture]
    sizes = _SIZES | settings | {"vocab_size": len(words), "tie_word_embeddings": False}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **copy.deepcopy(sizes))
    network = _loader(config).from_config(config).requires_grad_(False)
    for name, weight in network.named_parameters():
        if re.search("o_proj|down_proj|lm_head", name):
            weight.zero_()
    script = [":", "<think>", "\n", "So", "</think>", "\n\n", "B", words.eos_token]
    chain = [token for text in script for token in words.encode(text)]
    for place, (token, following) in enumerate(itertools.pairwise(chain)):
        network.model.embed_tokens.weight[token] = torch.eye(32)[place]
        network.lm_head.weight[following, place] = 6
    network.save_pretrained(folder)
    words.save_pretrained(folder)
    return str(folder)
