"""What each pair of agents remembers: its latest games, kept however far apart they drift."""

import numpy as np
from numpy.typing import NDArray

from coopsim.agents.swarm.scene import Histories
from coopsim.games import Bools, Floats, Ints
from coopsim.torus import Pairs

_GROWTH = 1.5
_FIRST_SHELF = 4  # games
# A game's code holds its step, then a bit for each side's cooperation. 0 is no game.
Codes = NDArray[np.int32]


class PairMemory:
    """Games lie on shelves, newest first, each shelf as wide as those before it together.

    A pair gets a row on a shelf only once it has filled the one before, so the space taken
    follows the games that were played, whatever the length allowed.
    """

    def __init__(self, n_agents: int, length: int) -> None:
        self._n_agents, self._length = n_agents, length
        self._shelves = [_Shelf(min(length, _FIRST_SHELF))]
        self.most_games = 0  # that any pair of neighbours held, when games were last recorded

    def __len__(self) -> int:
        return len(self._shelves[0])

    @property
    def nbytes(self) -> int:
        return sum(shelf.nbytes for shelf in self._shelves)

    def recall(self, pairs: Pairs) -> Histories:
        keys = pairs.first * self._n_agents + pairs.second
        return self._with_older(keys, *self._shelves[0].read(keys))

    def record(self, step: int, pairs: Pairs, cooperating: Bools) -> Histories:
        """Add this step's games, and return the histories of the pairs that played them."""
        if not self._length:
            return _unpack(*(np.zeros((len(pairs.first), 0), kind) for kind in (np.int32, float)))
        keys = pairs.first * self._n_agents + pairs.second
        played = 4 * step + 2 * cooperating[pairs.first] + cooperating[pairs.second]
        histories = self._with_older(keys, *self._shelve(0, 0, keys, played, pairs.distance))
        self.most_games = histories.step.shape[1]
        return histories

    def _shelve(
        self, level: int, newer: int, keys: Ints, codes: Ints | Codes, distances: Floats
    ) -> tuple[Codes, Floats]:
        """Put a game on each pair's row, and pass what falls off the end to the next shelf."""
        if level == len(self._shelves):
            self._shelves.append(_Shelf(min(newer, self._length - newer)))
        shelf = self._shelves[level]
        if (newer := newer + shelf.width) < self._length:
            old_codes, old_distances = shelf.read(keys, np.s_[-1])
            if (full := old_codes > 0).any():
                self._shelve(level + 1, newer, keys[full], old_codes[full], old_distances[full])
        return shelf.push(keys, codes, distances)

    def _with_older(self, keys: Ints, codes: Codes, distances: Floats) -> Histories:
        parts = [(codes, distances)]
        for shelf in self._shelves[1:]:
            if not parts[-1][0][:, -1].any():
                break
            parts.append(shelf.read(keys))
        if len(parts) > 1:
            codes, distances = (np.hstack(each) for each in zip(*parts, strict=True))
            held = int(codes.any(axis=0).sum())
            codes, distances = codes[:, :held], distances[:, :held]
        return _unpack(codes, distances)


class _Shelf:
    """A row of games for each pair, found through sorted keys."""

    def __init__(self, width: int) -> None:
        self.width = width
        # The last key is above every pair's, so that a search always lands on some key.
        self._keys: Ints = np.array([np.iinfo(np.int64).max])
        self._rows = np.zeros(1, np.int32)
        self._codes = np.zeros((1, width), np.int32)  # row 0 stays empty
        self._distances = np.zeros((1, width))

    def __len__(self) -> int:
        return len(self._keys) - 1

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in (self._keys, self._rows, self._codes, self._distances))

    def read(self, keys: Ints, games: int | slice = np.s_[:]) -> tuple[Codes, Floats]:
        places = np.searchsorted(self._keys, keys)
        rows = np.where(self._keys[places] == keys, self._rows[places], 0)
        return self._codes[rows, games], self._distances[rows, games]

    def push(
        self, keys: Ints, new_codes: Ints | Codes, new_distances: Floats
    ) -> tuple[Codes, Floats]:
        rows = self._rows_for(keys)
        codes, distances = self._codes.take(rows, axis=0), self._distances.take(rows, axis=0)
        for held, new in ((codes, new_codes), (distances, new_distances)):
            flat = held.reshape(-1)
            flat[1:] = flat[:-1]  # each row's last lands on the next row's first, which is new
            held[:, 0] = new
        self._codes[rows], self._distances[rows] = codes, distances
        return codes, distances

    def _rows_for(self, keys: Ints) -> Ints:
        places = np.searchsorted(self._keys, keys)
        rows = self._rows[places]
        new = np.flatnonzero(self._keys[places] != keys)
        if len(new):
            rows[new] = len(self._keys) + np.arange(len(new))
            self._keys = np.insert(self._keys, places[new], keys[new])
            self._rows = np.insert(self._rows, places[new], rows[new])
        if len(self._keys) > len(self._codes):
            shape = (int(_GROWTH * len(self._keys)), self.width)
            # Unpickled arrays do not own their memory, and so could not grow in place.
            self._codes = np.require(self._codes, requirements="O")
            self._distances = np.require(self._distances, requirements="O")
            self._codes.resize(shape, refcheck=False)
            self._distances.resize(shape, refcheck=False)
        return rows.astype(np.int64)


def _unpack(codes: np.ndarray, distances: np.ndarray) -> Histories:
    return Histories(codes >> 2, codes & 2 > 0, codes & 1 > 0, distances)
