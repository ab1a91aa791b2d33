"""What the swarm's agents are expected to ask."""

import math
from collections.abc import Iterator

from coopsim.agents.expected_calls import ExpectedCalls
from coopsim.agents.roster import Roster
from coopsim.agents.swarm.equations import discounted_payoff
from coopsim.agents.swarm.observation import Encounter, Neighbor, SwarmObservation
from coopsim.agents.swarm.prompts import SwarmPrompts
from coopsim.configs.models.swarm import SwarmConfig
from coopsim.games import Game, Ints
from coopsim.llm.backend import Message
from coopsim.llm.pricing import token_range

# Neighbours, as a multiple of those at an even spread. The paper's means span 0.8 to 5.7 times.
_FEW_NEIGHBORS, _MANY_NEIGHBORS = 0.7, 7.0
_MOST_NEIGHBORS = 2000  # no model's context holds more
_SHORT_MOVE = 40  # tokens


def example_observation(
    config: SwarmConfig, roster: Roster, index: int, neighbors: int, remembered: int
) -> SwarmObservation:
    """An agent in mid-run, among made-up neighbours."""
    step, game = max(config.steps // 2, config.memory_length) + 1, Game(**dict(config.payoffs))
    seen = []
    for rank in range(neighbors):
        distance = config.radius * (rank + 1) / (neighbors + 1)
        payoff = float(discounted_payoff(game, True, True, distance))
        games = (Encounter(step - 1 - age, "C", "C", payoff) for age in range(remembered))
        seen.append(Neighbor(rank + 20, distance, (rank + 1) * 137.5 % 360, "C", tuple(games)))
    place = (config.width * 0.4321, config.width * 0.6789)
    world = (config.width, config.radius, config.max_speed, *game)
    return SwarmObservation(*roster.identity(index, step), *place, "C", 12.34, tuple(seen), *world)


def expected_calls(config: SwarmConfig, roster: Roster, members: Ints) -> Iterator[ExpectedCalls]:
    others, prompts = config.n_agents - 1, SwarmPrompts(config)
    even = others * min(1.0, math.pi * (config.radius / config.width) ** 2)

    def prompt(neighbors: int, games: int) -> tuple[Message, ...]:
        count = min(neighbors, others, _MOST_NEIGHBORS)
        return prompts.messages(example_observation(config, roster, members[0], count, games))

    # Where pairs meet only briefly, each has a single game to remember.
    few = prompt(int(_FEW_NEIGHBORS * even), min(config.memory_length, 1))
    typical = prompt(math.ceil(even), config.memory_length)
    many = prompt(math.ceil(_MANY_NEIGHBORS * even), config.memory_length)
    calls, most = len(members) * config.steps, config.roles["player"].max_tokens
    inputs = (token_range(few)[0], token_range(many)[1])
    yield ExpectedCalls("player", (calls, calls), inputs, (min(_SHORT_MOVE, most), most), typical)
