"""Whether a swarm's pairs of neighbours fit in memory: before it starts, and as it clusters."""

import math

import numpy as np
from scipy.spatial import cKDTree

import coopsim.machine as machine
from coopsim.configs.models.swarm import SwarmConfig
from coopsim.errors import InputError, RunStopped
from coopsim.games import Floats
from coopsim.model.swarm.memory import PairMemory

# What a step takes at its peak, for each pair and for each game that the pair remembers.
_PAIR_BYTES, _GAME_BYTES = 220, 50
_OBSERVED_BYTES = 600  # more, for each of those, where Python objects describe them to a policy
_HEADROOM = 2  # a run must start with room for this many times its first pairs
_ALWAYS_FITS = 200e6  # bytes


def check_size(config: SwarmConfig) -> None:
    """Refuse a world whose agents, spread evenly, would already fill the memory."""
    everyone = config.n_agents * (config.n_agents - 1) / 2
    reach = math.pi * config.radius**2
    pairs = everyone * min(1, reach / config.width**2)
    each, room = _HEADROOM * _bytes_a_pair(config, games=1), machine.total_bytes()
    if pairs * each > room:
        # With half the room, as the rest of the machine needs some, rounded up to two figures.
        width = math.sqrt(everyone * reach * each / (room / 2))
        unit = 10.0 ** (math.floor(math.log10(width)) - 1)
        raise InputError(
            f"n_agents: {config.n_agents:,} agents in a width of {config.width:g} make about "
            f"{pairs:,.0f} pairs of neighbours, which need {pairs * each / 1e9:,.1f} GB of the "
            f"{room / 1e9:,.1f} GB here; width: {math.ceil(width / unit) * unit:.12g} would fit, "
            f"and width: {config.radius * math.sqrt(config.n_agents):.0f} is the paper's density"
        )


def stop_if_crowded(config: SwarmConfig, positions: Floats, memory: PairMemory) -> None:
    """Stop in good order before the system kills the run for its memory."""
    each = _bytes_a_pair(config, min(memory.most_games + 1, config.memory_length))
    growth, size = memory.nbytes / 2, len(positions)
    if growth + each * size * size / 2 < _ALWAYS_FITS:
        return
    most = growth + each * _most_pairs(positions, config.width, config.radius)
    if most < _ALWAYS_FITS or most < (free := machine.free_bytes()):
        return
    tree = cKDTree(positions, boxsize=config.width)
    pairs = (int(tree.count_neighbors(tree, config.radius)) - size) // 2
    if (needed := growth + each * pairs) > free:
        raise RunStopped(
            f"the agents have gathered into {pairs:,} pairs of neighbours, which need "
            f"{needed / 1e9:,.1f} GB more memory, and {free / 1e9:,.1f} GB is free; go on where "
            "there is more, or start again with fewer agents or a greater width"
        )


def _bytes_a_pair(config: SwarmConfig, games: int) -> float:
    observing = sum(
        share
        for name, share in config.population.items()
        if config.decider(config.personalities[name]) not in ("rules", "distilled")
    )
    return _PAIR_BYTES + games * _GAME_BYTES + observing * _OBSERVED_BYTES * (1 + games)


def _most_pairs(positions: Floats, width: float, radius: float) -> float:
    """A quick upper bound: in a grid of cells no narrower than the radius, neighbours touch."""
    side = max(1, int(min(width / max(radius, width * 1e-6), 2 * math.sqrt(len(positions)))))
    x, y = np.minimum((positions * (side / width)).astype(np.int64), side - 1).T
    counts = np.bincount(x * side + y)
    return 9 * float(counts @ counts) / 2
