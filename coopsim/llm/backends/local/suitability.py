"""Whether the batched engine may serve a model: by its architecture, and by a trial."""

from typing import Any

import numpy as np
import torch

from coopsim.llm.backends.local.batched import BatchedEngine
from coopsim.llm.backends.local.job import Job, Vector
from coopsim.llm.backends.local.packed import ATTENTION_NAME

# Each is tested against the library's own forward pass. Others may do more in their attention.
ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3")
_FIXED_ROPE = ("default", "linear", "llama3", "yarn")  # the rest change with a batch's length


class _Trial(Job):
    logits: Vector

    def advance(self, logits: Vector) -> list[int]:
        self.logits = logits
        return []


def can_batch(config: Any) -> bool:
    return (
        config.model_type in ARCHITECTURES
        and config.rope_parameters.get("rope_type") in _FIXED_ROPE
        and getattr(config, "is_causal", True)
    )


def switch_to_batching(network: Any, sample: list[int]) -> bool:
    """Give the network our attention, if that agrees with its own on this device and version."""
    with torch.inference_mode():
        output = network(torch.tensor([sample], device=network.device), use_cache=False)
    lengths = [len(sample) * 2 // 3, len(sample)]  # two prompts, which share a start
    expected = output.logits[0, [length - 1 for length in lengths]].float().cpu().numpy()
    trials = [_Trial(sample[:length]) for length in lengths]
    network.set_attn_implementation(ATTENTION_NAME)
    list(BatchedEngine(network, None).run(trials))
    error = np.stack([trial.logits for trial in trials]) - expected
    tolerance = 1e-3 if network.dtype == torch.float32 else 0.2
    if error.std(axis=1).max() <= tolerance * expected.std(axis=1).min():
        return True
    network.set_attn_implementation("eager")
    return False
