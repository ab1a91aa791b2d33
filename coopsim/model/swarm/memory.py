"""What each pair of agents remembers: its latest games, kept however far apart they drift."""

import numpy as np

from coopsim.agents.swarm.scene import Histories
from coopsim.games import Bools, Ints
from coopsim.torus import Pairs

_GROWTH = 1.5


class PairMemory:
    """One row for each pair that has ever played, found through sorted keys."""

    def __init__(self, n_agents: int, length: int) -> None:
        self._n_agents, self._length = n_agents, length
        # The last key is above every pair's, so that a search always lands on some key.
        self._keys: Ints = np.array([n_agents * n_agents])
        self._rows = np.zeros(1, np.int32)
        # A game's code holds its step, then a bit for each side's cooperation. Row 0 stays empty.
        self._codes = np.zeros((1, length), np.int32)
        self._distances = np.zeros((1, length))

    def __len__(self) -> int:
        return len(self._keys) - 1

    def recall(self, pairs: Pairs) -> Histories:
        keys = pairs.first * self._n_agents + pairs.second
        places = np.searchsorted(self._keys, keys)
        rows = np.where(self._keys[places] == keys, self._rows[places], 0)
        return _unpack(self._codes.take(rows, axis=0), self._distances.take(rows, axis=0))

    def record(self, step: int, pairs: Pairs, cooperating: Bools) -> Histories:
        """Add this step's games, and return the histories of the pairs that played them."""
        if not self._length:
            return _unpack(*(np.zeros((len(pairs.first), 0), kind) for kind in (np.int32, float)))
        rows = self._rows_for(pairs.first * self._n_agents + pairs.second)
        codes, distances = self._codes.take(rows, axis=0), self._distances.take(rows, axis=0)
        for game in range(self._length - 1, 0, -1):
            codes[:, game], distances[:, game] = codes[:, game - 1], distances[:, game - 1]
        codes[:, 0] = 4 * step + 2 * cooperating[pairs.first] + cooperating[pairs.second]
        distances[:, 0] = pairs.distance
        self._codes[rows], self._distances[rows] = codes, distances
        return _unpack(codes, distances)

    def _rows_for(self, keys: Ints) -> Ints:
        places = np.searchsorted(self._keys, keys)
        rows = self._rows[places]
        new = np.flatnonzero(self._keys[places] != keys)
        if len(new):
            rows[new] = len(self._keys) + np.arange(len(new))
            self._keys = np.insert(self._keys, places[new], keys[new])
            self._rows = np.insert(self._rows, places[new], rows[new])
        if len(self._keys) > len(self._codes):
            shape = (int(_GROWTH * len(self._keys)), self._length)
            # Unpickled arrays do not own their memory, and so could not grow in place.
            self._codes = np.require(self._codes, requirements="O")
            self._distances = np.require(self._distances, requirements="O")
            self._codes.resize(shape, refcheck=False)
            self._distances.resize(shape, refcheck=False)
        return rows.astype(np.int64)


def _unpack(codes: np.ndarray, distances: np.ndarray) -> Histories:
    return Histories(codes >> 2, codes & 2 > 0, codes & 1 > 0, distances)
