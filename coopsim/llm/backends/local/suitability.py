"""Whether the batched engine may serve a model: by its architecture, and by a trial."""

import math
from typing import Any

import numpy as np
import torch

from coopsim.llm.backends.local.batched import BatchedEngine
from coopsim.llm.backends.local.job import Job, Vector
from coopsim.llm.backends.local.options import Precision

_RECURRENT = ("qwen3_next", "qwen3_5_text", "qwen3_5_moe_text")
# Each is tested against the library's own forward pass. Others may do more in their attention.
ARCHITECTURES = (
    *("llama", "smollm3", "gemma3_text", "phi", "phi3", "mistral", "ministral", "ministral3"),
    *("olmo", "olmo2", "olmo3", "olmoe", "granite", "granitemoe", "granitemoehybrid"),
    *("qwen2", "qwen3", "qwen3_moe", "qwen3_vl_text", *_RECURRENT),
)
_ATTENTION_LAYERS = {"attention", "full_attention", "sliding_attention"}
# The rest change with a batch's length. So does longrope, but only past a known length.
_FIXED_ROPE = {"default", "linear", "llama3", "yarn", "longrope"}


class _LogitsJob(Job):
    logits: Vector

    def advance(self, logits: Vector) -> list[int]:
        self.logits = logits
        return []


def _ropes(config: Any) -> list[dict[str, Any]]:
    """One for the model, or one for each kind of layer."""
    rope = config.rope_parameters or {"rope_type": "default"}
    return [rope] if "rope_type" in rope else [each for each in rope.values() if each]


def is_recurrent(config: Any) -> bool:
    return config.model_type in _RECURRENT


def can_batch(config: Any) -> bool:
    known_layers = _ATTENTION_LAYERS | ({"linear_attention"} if is_recurrent(config) else set())
    return (
        config.model_type in ARCHITECTURES
        and {rope["rope_type"] for rope in _ropes(config)} <= _FIXED_ROPE
        and set(getattr(config, "layer_types", None) or ()) <= known_layers
        and getattr(config, "is_causal", True)
        and not getattr(config, "use_bidirectional_attention", False)
    )


def longest_batched(config: Any) -> float:
    """Past this length Phi encodes every position anew, so its prompts can share nothing."""
    changing = (rope for rope in _ropes(config) if rope["rope_type"] == "longrope")
    return min((rope["original_max_position_embeddings"] for rope in changing), default=math.inf)


def passes_trial(network: Any, precision: Precision, sample: list[int]) -> bool:
    """Whether our attention agrees with torch's, on this device and version.

    Not with the library's eager code, which rounds its scores to the model's type.
    """
    network.set_attn_implementation("sdpa")
    lengths = [len(sample) * 2 // 3, len(sample)]  # two prompts, which share a start
    with torch.inference_mode():
        tokens = torch.tensor([sample], device=network.device)
        output = network(tokens, logits_to_keep=tokens.new_tensor(lengths) - 1, use_cache=False)
    expected = output.logits[0].float().cpu().numpy()
    trials = [_LogitsJob(sample[:length]) for length in lengths]
    list(BatchedEngine(network, precision.states, None).run(trials))
    error = np.stack([trial.logits for trial in trials]) - expected
    tolerance = 1e-3 if precision.products == torch.float32 else 0.1
    return bool(error.std(axis=1).max() <= tolerance * expected.std(axis=1).min())
