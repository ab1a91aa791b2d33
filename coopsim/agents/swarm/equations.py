"""The equations of Hishiki, Arita and Suzuki, section 2.1, with the paper's numbers."""

from typing import Any

import numpy as np

from coopsim.games import Bools, Floats, Game
from coopsim.torus import Pairs, wrap


def moved_positions(positions: Floats, moves: Floats, width: float) -> Floats:
    """Eq. 1: each position plus its move, modulo the width."""
    return wrap(positions + moves, width)


def discounted_payoff(game: Game, cooperates: Any, other_cooperates: Any, distance: Any) -> Floats:
    """A term of Eq. 2: one game's payoff, over one plus the distance between its players."""
    payoff: Floats = game.payoff(cooperates, other_cooperates) / (1 + distance)
    return payoff


def step_payoffs(game: Game, cooperating: Bools, pairs: Pairs) -> Floats:
    """Eq. 2: for each agent, the sum of its discounted payoffs over its neighbours."""
    first, second = cooperating[pairs.first], cooperating[pairs.second]
    earned = np.zeros(len(cooperating))
    for players, own, other in ((pairs.first, first, second), (pairs.second, second, first)):
        payoffs = discounted_payoff(game, own, other, pairs.distance)
        earned += np.bincount(players, payoffs, len(earned))
    return earned


def updated_scores(scores: Floats, earned: Floats) -> Floats:
    """Eq. 3: the score so far, plus the step's payoff."""
    return scores + earned
