"""Fixed swarm situations, in which to see what a personality does."""

import numpy as np

from coopsim.agents.roster import Roster, stream
from coopsim.agents.scene import Histories, Scene
from coopsim.configs.schema import SwarmConfig
from coopsim.games import Floats, Ints
from coopsim.torus import Pairs, vectors

# The agent's games with each neighbour, newest first, as its strategy and then the neighbour's.
SITUATIONS = {
    "alone": (),
    "among cooperators": ("CC", "CC", "CC"),
    "among defectors": ("CD", "CD", "CD"),
    "betrayed": ("CD", "CC", "CC"),
    "forgiven": ("DC", "DC", "CC"),
}
MEMORY_LENGTH = 3
# The neighbours stand to one side, so that a move is toward them or away from them.
_DISTANCES, _ANGLES = np.array([0.2, 0.3, 0.4, 0.5]), np.array([-10.0, 10.0, -30.0, 30.0])
NEIGHBORS = len(_DISTANCES)
_FIRST_STEP = 11


def stage(
    situation: str, config: SwarmConfig, roster: Roster, subjects: Ints
) -> tuple[Scene, Floats]:
    """A scene with every subject in the situation, and the bearing of each one's neighbours.

    The roster's other agents, `NEIGHBORS` for each subject, play the neighbours.
    """
    games, step = SITUATIONS[situation], _FIRST_STEP + list(SITUATIONS).index(situation)
    rng = stream(roster.seed, "situation", step)
    bearings = rng.uniform(0, 360, len(subjects))
    count = len(subjects) * NEIGHBORS if games else 0
    extras = np.setdiff1d(np.arange(roster.size), subjects)[:count]
    distance = np.resize(config.radius * _DISTANCES, count)
    offset = vectors(distance, (bearings[:, None] + _ANGLES).ravel()[:count])
    cooperating = np.ones(roster.size, bool)
    if games:
        cooperating[subjects], cooperating[extras] = (side == "C" for side in games[0])
    remembered = (games or ("CC",) * MEMORY_LENGTH)[: config.memory_length]
    histories = Histories(
        np.tile(step - 1 - np.arange(len(remembered), dtype=np.int32), (count, 1)),
        np.tile(np.array([game[0] == "C" for game in remembered], bool), (count, 1)),
        np.tile(np.array([game[1] == "C" for game in remembered], bool), (count, 1)),
        np.repeat(distance[:, None], len(remembered), axis=1),
    )
    pairs = Pairs(np.repeat(subjects, NEIGHBORS)[:count], extras, offset, distance)
    positions, scores = np.full((roster.size, 2), config.width / 2), np.zeros(roster.size)
    return Scene(config, roster, step, positions, cooperating, scores, pairs, histories), bearings
