"""From logits to a token."""

import numpy as np

from coopsim.errors import InputError
from coopsim.llm.backends.local.job import Vector


def check_finite(values: Vector) -> None:
    if not np.isfinite(values.max()):
        raise InputError(
            "the model's output is not finite, as happens when numbers overflow in half "
            "precision; set options.dtype: float32"
        )


def draw(logits: Vector, temperature: float, rng: np.random.Generator) -> int:
    """A sample from the softmax, by Gumbel's trick.

    Unlike a search in the cumulative sum, it almost never turns a rounding error, such as
    another batch brings, into another token.
    """
    if temperature == 0:
        return int(logits.argmax())
    return int((logits - temperature * np.log(rng.standard_exponential(len(logits)))).argmax())
