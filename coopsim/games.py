"""Symmetric two-player games: payoffs, grids, and the ideal ways to play them."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Strategy = Literal["C", "D"]
Label = Literal["A", "B"]

# name: (values of S, values of T), from Palatsi et al., section 3.1
GRIDS = {
    "original": (tuple(range(11)), tuple(range(5, 16))),
    "extended": (tuple(range(21)), tuple(range(21))),
}


class Game(NamedTuple):
    """Reward, sucker's payoff, temptation and punishment."""

    R: float
    S: float
    T: float
    P: float

    def payoff(self, own_cooperates: Any, other_cooperates: Any) -> Floats:
        """What a player earns. Takes booleans or arrays of them."""
        table = np.array([self.P, self.T, self.S, self.R], dtype=float)
        earned: Floats = table[2 * np.asarray(own_cooperates, dtype=np.intp) + other_cooperates]
        return earned


def other_label(label: str) -> Label:
    return "B" if label == "A" else "A"


def _exceeds(a: float, b: float) -> float:
    """1 or 0, and one half for a tie, which decimal payoffs may miss by a rounding error."""
    return 0.5 if abs(a - b) < 1e-9 else float(a > b)


def nash(game: Game) -> float:
    """The share of cooperators that replicator dynamics reach from one half, in closed form."""
    gain_among_defectors, gain_among_cooperators = game.S - game.P, game.R - game.T
    if gain_among_defectors > 0 > gain_among_cooperators:
        return gain_among_defectors / (gain_among_defectors - gain_among_cooperators)
    return _exceeds(gain_among_defectors, -gain_among_cooperators)


# The probability of cooperating. The phenotypes are those of Poncela-Casasnovas et al. (2016).
DYADIC_RULES: dict[str, Callable[[Game], float]] = {
    "optimist": lambda game: _exceeds(game.R, game.T),
    "pessimist": lambda game: _exceeds(game.S, game.P),
    "envious": lambda game: float(game.S >= game.T),
    "trustful": lambda game: 1.0,
    "undefined": lambda game: 0.5,
    "nash": nash,
    "always-cooperate": lambda game: 1.0,
    "always-defect": lambda game: 0.0,
}

PHENOTYPE_SHARES = {
    "optimist": 0.20,
    "pessimist": 0.21,
    "envious": 0.30,
    "trustful": 0.17,
    "undefined": 0.12,
}
