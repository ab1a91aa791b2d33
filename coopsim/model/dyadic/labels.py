"""`labels: random`: which answer means cooperation for each seat."""

import numpy as np

from coopsim.games import Ints


def random_labels(rng: np.random.Generator, seats: int, exact: bool) -> Ints:
    """With `exact`, a game's two seats take both orders: there are too few repetitions to average
    out a model's liking for a letter."""
    labels = rng.integers(2, size=seats)
    if exact:
        labels[1::2] = 1 - labels[::2]
    return labels
