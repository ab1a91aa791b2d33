"""Tiny random models of real architectures, and the library's own plain way to run any model."""

import functools

import pytest

from tests.needs import SMALL_MODEL

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytest.importorskip("llguidance")

_SIZES = {
    "vocab_size": 49152,  # SmolLM2's, whose tokenizer they borrow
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
BATCHED = {
    "llama": ("llama", {"rope_parameters": _LLAMA3_ROPE}),
    "qwen2": ("qwen2", {}),
    "qwen3": ("qwen3", {"use_sliding_window": True, "sliding_window": 24, "max_window_layers": 1}),
    "mistral": ("mistral", {"sliding_window": None}),
    "mistral-window": ("mistral", {"sliding_window": 24}),
}
PLAIN = {
    "gemma2-capped": (
        "gemma2",
        {"sliding_window": 24, "attn_logit_softcapping": 0.5, "query_pre_attn_scalar": 8},
    ),
    "lfm2-hybrid": ("lfm2", {"layer_types": ["conv", "full_attention", "conv"]}),
}


@functools.cache
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(SMALL_MODEL)


@functools.cache
def _save(name, root):
    model_type, settings = (BATCHED | PLAIN)[name]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **_SIZES | settings)
    network = transformers.AutoModelForCausalLM.from_config(config)
    # What a hub model may ask for, and coopsim must not apply.
    network.generation_config.update(do_sample=True, top_k=1, repetition_penalty=5.0)
    folder = root / f"tiny-{name}"
    network.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return str(folder)


def model_path(name, tmp_path_factory):
    return SMALL_MODEL if name == "smollm" else _save(name, tmp_path_factory.getbasetemp())


@functools.lru_cache(maxsize=1)
def reference(path):
    return transformers.AutoModelForCausalLM.from_pretrained(
        path, dtype=torch.float32, attn_implementation="eager"
    )


def chat_tokens(messages):
    turns = [{"role": role, "content": content} for role, content in messages]
    return tokenizer().apply_chat_template(turns, add_generation_prompt=True)["input_ids"]


def plain_pass(path, tokens, **arguments):
    """One prompt, with no cache and no batch."""
    with torch.no_grad():
        return reference(path)(torch.tensor([tokens]), use_cache=False, **arguments)


def plain_logprobs(path, tokens):
    return plain_pass(path, tokens, logits_to_keep=1).logits[0, -1].log_softmax(-1)
