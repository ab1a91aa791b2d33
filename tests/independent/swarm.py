"""The swarm by rules at the paper's settings, with a table of every pair and no shortcuts."""

import numpy as np

AGENTS, WIDTH, RADIUS, SPEED, STEPS, MUTATION = 100, 500, 50, 20, 500, 0.03
PAYOFF = np.array([[-1, 2], [-2, 1]])  # by whether I, and then the other, cooperate


def play(tolerances, memory_length, seed):
    """The cooperation rate and the mean number of neighbours, after each step."""
    rng = np.random.default_rng(seed)
    position = rng.uniform(0, WIDTH, (2, AGENTS))
    cooperates = rng.integers(0, 2, AGENTS)
    tolerance = rng.uniform(*tolerances, AGENTS)
    games_since_defection = np.full((AGENTS, AGENTS), np.inf)
    me, other, offset = neighbors(position)
    series = []
    for _ in range(STEPS):
        suspect = (cooperates[other] == 0) | (games_since_defection[me, other] < memory_length)
        count = total(me, 1)
        calm = total(me, suspect) < tolerance * count
        choice = np.where(count > 0, calm, cooperates)

        weight = PAYOFF[choice[me], cooperates[other]] / (offset**2).sum(axis=0)
        pull = np.array([total(me, weight * axis) for axis in offset])
        # No sines, whose last digit differs between processors and grows into another trial.
        anywhere = rng.normal(size=(2, AGENTS)).round(6)
        heading = np.where(pull.any(axis=0), pull, anywhere)
        position = (position + SPEED * heading / np.sqrt((heading**2).sum(axis=0))) % WIDTH
        cooperates = choice ^ (rng.random(AGENTS) < MUTATION)

        me, other, offset = neighbors(position)
        since = games_since_defection[me, other] + 1
        games_since_defection[me, other] = np.where(cooperates[other], since, 0)
        series.append((cooperates.mean(), len(me) / AGENTS))
    return np.transpose(series)


def neighbors(position):
    offset = position[:, None, :] - position[:, :, None]
    offset -= WIDTH * np.round(offset / WIDTH)
    near = (offset**2).sum(axis=0) <= RADIUS**2
    me, other = np.nonzero(near & ~np.eye(AGENTS, dtype=bool))
    return me, other, offset[:, me, other]


def total(me, values):
    return np.bincount(me, np.broadcast_to(values, me.shape), minlength=AGENTS)
