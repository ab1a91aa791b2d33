"""How the swarm's agents decide without a language model."""

import numpy as np

from coopsim.agents.roster import stream
from coopsim.agents.swarm.arithmetic import trigonometry_of
from coopsim.agents.swarm.moves import OK, Moves
from coopsim.agents.swarm.scene import Scene
from coopsim.games import Ints
from coopsim.torus import angles


def moves_by_rules(scene: Scene, cooperators: Ints, defectors: Ints) -> Moves:
    """After Nishimoto, Suzuki and Arita, but read from the present configuration."""
    size, viewers, pairs = scene.roster.size, scene.viewers, scene.pairs
    trusted = viewed_cooperates = scene.cooperating[scene.viewed]
    for game in range(scene.histories.step.shape[1]):
        step, first, second, _ = (column[:, game] for column in scene.histories)
        trusted = trusted & np.concatenate([second | (step == 0), first | (step == 0)])
    neighbors = np.bincount(viewers, minlength=size)
    defecting = np.bincount(viewers, ~trusted, size) / np.maximum(neighbors, 1)
    cooperate = np.where(neighbors > 0, defecting < scene.roster.tolerance, scene.cooperating)
    cooperate[cooperators], cooperate[defectors] = True, False

    squared = pairs.distance**2
    # A neighbour on the very same point lies in no direction, and so exerts no pull.
    nearness = np.divide(1, squared, out=np.zeros_like(squared), where=squared > 1e-300)
    gain = scene.game.payoff(cooperate[viewers], viewed_cooperates)
    pulls = (axis * nearness for axis in pairs.offset.T)
    x, y = (np.bincount(viewers, gain * np.concatenate([pull, -pull]), size) for pull in pulls)
    wander = stream(scene.roster.seed, "wander", scene.step).uniform(0, 360, size)
    pulled = angles(np.stack([x, y], axis=-1), trigonometry_of(scene.config))
    direction = np.where((x == 0) & (y == 0), wander, pulled)
    distance = np.full(size, scene.config.max_speed)
    return Moves(cooperate, distance, direction, np.full(size, OK, np.int8))
