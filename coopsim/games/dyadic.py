"""The grids of Palatsi et al., and the ideal ways to play their games."""

from collections.abc import Callable

from coopsim.games import Game, exceeds
from coopsim.games.nash import nash

# name: (values of S, values of T), from Palatsi et al., section 3.1
GRIDS = {
    "original": (tuple(range(11)), tuple(range(5, 16))),
    "extended": (tuple(range(21)), tuple(range(21))),
}
# The probability of cooperating. The phenotypes are those of Poncela-Casasnovas et al. (2016).
DYADIC_RULES: dict[str, Callable[[Game], float]] = {
    "optimist": lambda game: exceeds(game.R, game.T),
    "pessimist": lambda game: exceeds(game.S, game.P),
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
