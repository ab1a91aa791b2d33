"""The Nash benchmark of Palatsi et al., section 3.6. Equations carry the paper's numbers."""

from coopsim.games import Game, exceeds


def payoff_advantage(game: Game, share: float) -> float:
    """Eq. 9: what cooperators earn (Eq. 3) less what defectors do (Eq. 4), at a share of them."""
    return share * (game.R - game.T) + (1 - share) * (game.S - game.P)


def replicator_step(game: Game, share: float) -> float:
    """Eq. 2: the next share of cooperators, under the discrete form of Eq. 1."""
    return share + share * (1 - share) * payoff_advantage(game, share)


def mixed_equilibrium(game: Game) -> float:
    """Eq. 10: the share of cooperators at which neither strategy earns more."""
    return (game.P - game.S) / ((game.R - game.T) - (game.S - game.P))


def nash(game: Game) -> float:
    """The share of cooperators that replicator dynamics reach from one half, in closed form."""
    among_defectors, among_cooperators = payoff_advantage(game, 0), payoff_advantage(game, 1)
    if among_defectors > 0 > among_cooperators:
        return mixed_equilibrium(game)
    return exceeds(among_defectors, -among_cooperators)


def replicator(game: Game, tolerance: float = 0.1, max_steps: int = 1000) -> float:
    """Iterate Eq. 2 from one half, with the paper's stopping rules.

    Its unit step overshoots in steep snowdrift games, and may then stop at 0 or 1.
    """
    previous = share = 0.5
    for _ in range(max_steps):
        if share >= 1 - tolerance:
            return 1.0
        if share <= tolerance:
            return 0.0
        if abs(payoff_advantage(game, share)) <= tolerance:
            return share
        previous, share = share, replicator_step(game, share)
    return (previous + share) / 2  # it oscillates
