"""Under `exact` too, each seat drew its own label, so a game could get one order twice."""

import numpy as np

from coopsim.compat import replaces
from coopsim.games import Ints
from coopsim.model.dyadic.labels import random_labels


@replaces(random_labels)
def one_for_each_seat(rng: np.random.Generator, seats: int, exact: bool) -> Ints:
    return rng.integers(2, size=seats)
