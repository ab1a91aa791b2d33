"""Who meets whom, in which game and for how long."""

from collections.abc import Iterator

import numpy as np

from coopsim.agents.roster import Roster, stream
from coopsim.configs.models.matches import MatchConfig
from coopsim.games import Bools, Ints
from coopsim.games.matches import AsymmetricGame

_Block = tuple[int, Ints]  # a game's place, and a row of two places in the roster for each match


class Schedule:
    """Arrays with a place for each seat. Match m has the seats 2m and 2m + 1."""

    def __init__(self, config: MatchConfig, roster: Roster) -> None:
        arrange = _round_robin if config.pairing == "round-robin" else _pairs_of_agents
        blocks = list(arrange(config, roster))
        sizes = [len(pairs) for _, pairs in blocks]
        self.agent: Ints = np.concatenate([pairs for _, pairs in blocks]).ravel()
        self.game: Ints = np.repeat([game for game, _ in blocks], sizes).repeat(2)
        self.length: Ints = config.lengths().repeat(2)
        self.sides = [
            side
            for game in config.games
            for side in (game.payoffs, game.payoffs.from_the_other_side())
        ]
        self.side: Ints = 2 * self.game + np.arange(len(self.game)) % 2  # a place in `sides`
        # A block's matches take the four ways of showing a game in turn, from one drawn by lot.
        starts = (4 * stream(roster.seed, "presentation").random(len(blocks))).astype(int)
        turn = np.concatenate(
            [start + np.arange(size) for start, size in zip(starts, sizes, strict=True)]
        )
        lots = stream(roster.seed, "labels").random(len(turn)) < 0.5
        swapped = {"balanced": turn % 2 == 1, "random": lots, "fixed": turn < 0}[config.labels]
        flipped = (turn // 2 if config.labels == "balanced" else turn) % 2 == 1
        self.labels_swapped: Bools = swapped.repeat(2)
        self.outcomes_reversed: Bools = (flipped & (config.outcome_order == "balanced")).repeat(2)

    def game_of(self, seat: int) -> AsymmetricGame:
        return self.sides[self.side.item(seat)]


def _round_robin(config: MatchConfig, roster: Roster) -> Iterator[_Block]:
    members = {personality.name: places for personality, places in roster.groups()}
    pairs = [
        np.resize(members[first], (count, 2))
        if first == second
        else np.column_stack([np.resize(members[name], count) for name in (first, second)])
        for first, second, count in config.meetings()
    ]
    for place, game in enumerate(config.games):
        for meeting, agents in zip(config.meetings(), pairs, strict=True):
            yield place, agents
            if meeting.first != meeting.second and not game.payoffs.is_symmetric:
                yield place, agents[:, ::-1]


def _pairs_of_agents(config: MatchConfig, roster: Roster) -> Iterator[_Block]:
    """Who takes which side is drawn by lot, as ids are not random on a network."""
    for place in range(len(config.games)):
        rng, repeats = stream(roster.seed, "pairs", place), []
        for _ in range(config.repetitions):
            if config.pairing == "network":
                edges = np.array(config.edges())
                repeats.append(np.where(rng.random((len(edges), 1)) < 0.5, edges, edges[:, ::-1]))
            else:
                order = np.argsort(rng.random(roster.size))
                repeats.append(order[: roster.size // 2 * 2].reshape(-1, 2))
        yield place, np.concatenate(repeats)
