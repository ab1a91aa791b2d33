"""The Nash benchmark of Palatsi et al., section 3.6, in closed form and by their iteration."""

from typing import Literal

import pandas as pd

from coopsim.analysis.dyadic.matrices import PAPER_P, PAPER_R, game_matrix
from coopsim.games import Game, nash


def replicator(game: Game, tolerance: float = 0.1, max_steps: int = 1000) -> float:
    """Iterate the discrete replicator equation from one half, with the paper's stopping rules.

    Its unit step overshoots in steep snowdrift games, and may then stop at 0 or 1.
    """
    previous = share = 0.5
    for _ in range(max_steps):
        advantage = share * (game.R - game.T) + (1 - share) * (game.S - game.P)
        if share >= 1 - tolerance:
            return 1.0
        if share <= tolerance:
            return 0.0
        if abs(advantage) <= tolerance:
            return share
        previous, share = share, share + share * (1 - share) * advantage
    return (previous + share) / 2  # it oscillates


def nash_matrix(
    like: pd.DataFrame | None = None,
    R: float = PAPER_R,
    P: float = PAPER_P,
    *,
    method: Literal["closed-form", "replicator"] = "closed-form",
) -> pd.DataFrame:
    """Equilibrium cooperation in the games of `like`, by default the original grid."""
    return game_matrix(
        nash if method == "closed-form" else {"replicator": replicator}[method], like, R, P
    )
