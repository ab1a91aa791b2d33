"""The situations in which a new swarm tries its prompt."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle, product

from coopsim.agents.swarm.equations import discounted_payoff
from coopsim.agents.swarm.observation import Encounter, Neighbor, SwarmObservation
from coopsim.agents.swarm.prompts import SwarmPrompts
from coopsim.configs.files.templates import rehearsal, whole_numbers
from coopsim.configs.models.swarm import SwarmConfig
from coopsim.configs.packs import turn_sources
from coopsim.games import Game, Strategy
from coopsim.llm.backend import Message
from coopsim.model.preflight import Character, Rehearsed, characters

_CROWD, _MOST_NEIGHBORS, _MOST_GAMES, _MOST_NUMBERS = 12, 60, 20, 8
_MIXES: dict[str, tuple[Strategy, ...]] = {
    "cooperating": ("C",),
    "defecting": ("D",),
    "mixed": ("C", "D"),
}


def prompts_to_rehearse(config: SwarmConfig) -> Iterator[Rehearsed]:
    """The extremes that this world allows, and those around each number in the templates."""
    with rehearsal("prompts", "in a turn that never changes"):
        forms = {llm.structured for llm in config.roles.values()}
        all_prompts = [SwarmPrompts(config, structured) for structured in sorted(forms)]
    written = {n for _, source in turn_sources(config.player_turns) for n in whole_numbers(source)}
    turning = {n + more for n in sorted(written)[-_MOST_NUMBERS:] for more in (0, 1)}
    others, last = config.n_agents - 1, max(config.steps, 1)
    if config.radius >= config.width / math.sqrt(2):  # everyone is always everyone's neighbour
        counts = {min(others, 20 * _MOST_NEIGHBORS)}
    else:
        counts = {n for n in {0, 1, 2, _CROWD} | turning if n <= min(others, _MOST_NEIGHBORS)}
    steps = {n for n in {1, 2, last} | turning if 1 <= n <= last}
    # Every count at the first and the last step, and every step with the fewest and the most.
    moments = {*product((1, last), counts), *product(steps, (min(counts), max(counts)))}
    for character, (step, count) in product(characters(config), sorted(moments)):
        most = min(config.memory_length, step - 1, _MOST_GAMES) if count else 0
        for games, mix in product(sorted({0, min(1, most), most}), _MIXES):
            among = f"{count} {mix} neighbour{'s' * (count != 1)}" if count else "no neighbours"
            among += f" and {games} remembered game{'s' * (games != 1)} with each" if count else ""
            seen = _observation(config, character, step, count, games, _MIXES[mix])
            for prompts, observed in product(all_prompts, _with_and_without_words(config, seen)):
                where = f"at step {step}, with {among}"
                yield Rehearsed("player", where, partial(_deciding, config, prompts, observed))
                yield Rehearsed("deliberation", where, partial(prompts.deliberating, observed))
                if count:
                    yield Rehearsed("impressions", where, partial(prompts.noting, observed))


def _deciding(
    config: SwarmConfig, prompts: SwarmPrompts, seen: SwarmObservation
) -> tuple[Message, ...]:
    if config.deliberation == "separate":
        return prompts.deciding(prompts.deliberating(seen), "I have thought it over.")
    return prompts.messages(seen)


def _with_and_without_words(config: SwarmConfig, seen: SwarmObservation) -> list[SwarmObservation]:
    texts = {neighbor.agent_id: "Some words." for neighbor in seen.neighbors}
    messages, notes = (texts if on else {} for on in (config.messages, config.with_impressions))
    return [seen] + [replace(seen, messages=messages, impressions=notes)] * bool(messages or notes)


def _observation(
    config: SwarmConfig,
    character: Character,
    step: int,
    count: int,
    games: int,
    strategies: tuple[Strategy, ...],
) -> SwarmObservation:
    game, own, neighbors = Game(**dict(config.payoffs)), strategies[-1], []
    for rank, other in zip(range(count), cycle(strategies)):
        distance = config.radius * (rank + 1) / (count + 1)
        payoff = float(discounted_payoff(game, own == "C", other == "C", distance))
        history = [Encounter(step - 1 - age, own, other, payoff) for age in range(games)]
        neighbors.append(Neighbor(rank + 2, distance, rank * 137.5 % 360, other, tuple(history)))
    score = sum((each.payoff for neighbor in neighbors for each in neighbor.history), 0.0)
    place = (config.width / 3, config.width / 2)
    world = (config.width, config.radius, config.max_speed, *game)
    return SwarmObservation(
        step, 1, "rehearsal", *character, 0, *place, own, score, tuple(neighbors), *world
    )
