"""What the swarm's agents are expected to ask."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from coopsim.agents.expected_calls import ExpectedCalls, Range
from coopsim.agents.roster import Roster
from coopsim.agents.swarm.dialogues import RETRIES, tokens_for_notes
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
_SHORT_MOVE, _SHORT_DELIBERATION, _SHORT_NOTE = 40, 80, 15  # tokens
_SAMPLE_WORDS = "(an agent's own words) "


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
    others, llm = config.n_agents - 1, roster.llm_of(members[0])
    prompts, most = SwarmPrompts(config, llm.structured), llm.max_tokens
    even = others * min(1.0, math.pi * (config.radius / config.width) ** 2)

    def observation(neighbors: int, games: int, share_of_caps: float) -> SwarmObservation:
        count = min(neighbors, others, _MOST_NEIGHBORS)
        seen = example_observation(config, roster, members[0], count, games)

        def texts(wanted: bool, limit: int) -> dict[int, str]:
            text = (_SAMPLE_WORDS * limit)[: round(share_of_caps * limit)].strip()
            return {each.agent_id: text for each in seen.neighbors if wanted}

        messages = texts(config.messages, config.max_message_length)
        notes = texts(config.with_impressions, config.max_note_length)
        return replace(seen, messages=messages, impressions=notes)

    # Where pairs meet only briefly, each has a single game to remember.
    few = observation(int(_FEW_NEIGHBORS * even), min(config.memory_length, 1), 0.1)
    typical = observation(math.ceil(even), config.memory_length, 0.12)
    many = observation(math.ceil(_MANY_NEIGHBORS * even), config.memory_length, 1.0)

    def tokens(prompt: Callable[[SwarmObservation], tuple[Message, ...]]) -> Range:
        return token_range(prompt(few))[0], token_range(prompt(many))[1]

    def after_deliberating(seen: SwarmObservation) -> tuple[Message, ...]:
        return prompts.deciding(prompts.deliberating(seen), "(the agent's deliberation)")

    calls, attempts = len(members) * config.steps, 1 + RETRIES * (config.unreadable == "retry")
    deciding, inputs = prompts.messages, tokens(prompts.messages)
    if config.deliberation == "separate":
        asked, written = prompts.deliberating, (min(_SHORT_DELIBERATION, most), most)
        yield ExpectedCalls("deliberation", (calls, calls), tokens(asked), written, asked(typical))
        deciding, (low, high) = after_deliberating, tokens(after_deliberating)
        inputs = (low + written[0], high + written[1])
    # Unless the user accepts more, a run stops once this share of its replies stays unreadable.
    number = (calls, calls * (1 + (attempts - 1) * config.max_invalid_share))
    written = (min(_SHORT_MOVE, most), most)
    yield ExpectedCalls("player", number, inputs, written, deciding(typical), attempts)
    if config.with_impressions and others:
        in_company = calls * (1 - math.exp(-_FEW_NEIGHBORS * even))
        room = max(most, tokens_for_notes(len(many.neighbors), config))
        written = (_SHORT_NOTE * max(len(few.neighbors), 1), room)
        noting = prompts.noting
        yield ExpectedCalls(
            "impressions", (in_company, calls), tokens(noting), written, noting(typical)
        )
