"""What a study would ask and cost, worked out without calling anything."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from coopsim.agents.dyadic.prompts import DyadicPrompts
from coopsim.agents.policy import Encounter, Neighbor, SwarmObservation
from coopsim.agents.roster import Roster
from coopsim.agents.swarm.prompts import SwarmPrompts
from coopsim.configs.models.shared import DyadicConfig, RunConfig, SwarmConfig
from coopsim.configs.study.plan import Study
from coopsim.games import Game
from coopsim.llm.backend import Message
from coopsim.llm.chat import apply_chat_format
from coopsim.llm.journal import show_messages
from coopsim.llm.pricing import cost, token_range

# Neighbours, as a multiple of those at an even spread. The paper's means span 0.8 to 5.7 times.
_FEW_NEIGHBORS, _MANY_NEIGHBORS = 0.7, 7.0
_MOST_NEIGHBORS = 2000  # no model's context holds more
_SHORT_MOVE, _SHORT_EXPLANATION = 40, 100  # tokens
Range = tuple[float, float]


class ExpectedCalls(NamedTuple):
    role: str
    number: Range
    input_tokens: Range  # of each call
    output_tokens: Range
    example: tuple[Message, ...]


@dataclass
class CostEstimate:
    """Each range runs from a frugal case to one where every reply uses all its `max_tokens`."""

    runs: int = 0
    calls: Range = (0, 0)
    most_calls: int = 0  # if every reply were rejected until the last attempt
    input_tokens: Range = (0, 0)
    output_tokens: Range = (0, 0)
    usd: Range = (0, 0)
    unpriced: set[str] = field(default_factory=set)
    prompts: dict[str, str] = field(default_factory=dict)


def estimate(study: Study) -> CostEstimate:
    total = CostEstimate()
    for cell in study.cells:
        config = cell.config
        total.runs += cell.trials
        for role, count, inputs, outputs, example in _calls(config):
            llm, calls = config.roles[role], cell.trials * np.array(count)
            total.calls = _plus(total.calls, calls)
            total.most_calls += round(calls[0] * _most_attempts(config, role))
            total.input_tokens = _plus(total.input_tokens, calls * inputs)
            total.output_tokens = _plus(total.output_tokens, calls * outputs)
            each = [cost(llm, round(i), round(o)) for i, o in zip(inputs, outputs, strict=True)]
            if None in each:
                total.unpriced.add(llm.model)
            else:
                total.usd = _plus(total.usd, calls * np.array(each))
            raw = llm.chat_format and apply_chat_format(llm.chat_format, example)
            total.prompts.setdefault(role, raw or show_messages(example))
    return total


def _plus(total: Range, more: np.ndarray) -> Range:
    return total[0] + float(more[0]), total[1] + float(more[1])


def _most_attempts(config: RunConfig, role: str) -> int:
    if not isinstance(config, DyadicConfig) or config.exact:
        return 1
    return min(
        config.bypass_after if role == "verifier" else config.max_attempts, config.max_attempts
    )


def _calls(config: RunConfig) -> Iterator[ExpectedCalls]:
    roster = Roster(config) if config.roles else None
    for personality, members in roster.groups() if roster else ():
        if roster and personality in config.prompted:
            if isinstance(config, SwarmConfig):
                yield _swarm_calls(config, roster, members)
            elif isinstance(config, DyadicConfig):
                yield from _dyadic_calls(config, roster, members)


def example_observation(
    config: SwarmConfig, roster: Roster, index: int, neighbors: int, remembered: int
) -> SwarmObservation:
    """An agent in mid-run, among made-up neighbours."""
    step, game = max(config.steps // 2, config.memory_length) + 1, Game(**dict(config.payoffs))
    seen = []
    for rank in range(neighbors):
        distance = config.radius * (rank + 1) / (neighbors + 1)
        payoff = game.R / (1 + distance)
        games = (Encounter(step - 1 - age, "C", "C", payoff) for age in range(remembered))
        seen.append(Neighbor(rank + 20, distance, (rank + 1) * 137.5 % 360, "C", tuple(games)))
    place = (config.width * 0.4321, config.width * 0.6789)
    world = (config.width, config.radius, config.max_speed, *game)
    return SwarmObservation(*roster.identity(index, step), *place, "C", 12.34, tuple(seen), *world)


def _swarm_calls(config: SwarmConfig, roster: Roster, members: np.ndarray) -> ExpectedCalls:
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
    return ExpectedCalls("player", (calls, calls), inputs, (min(_SHORT_MOVE, most), most), typical)


def _dyadic_calls(
    config: DyadicConfig, roster: Roster, members: np.ndarray
) -> Iterator[ExpectedCalls]:
    prompts, roles = DyadicPrompts(config.prompts, config.player_turns), config.roles
    game = Game(config.payoffs.R, config.games.S[0], config.games.T[-1], config.payoffs.P)
    prompt = prompts.player(game, "A", roster.traits_of(members[0]), roster.persona[members[0]])
    decisions = len(config.games) * config.repetitions * len(members) / roster.size
    if config.exact:
        characters = {(str(roster.traits_of(each)), roster.persona[each]) for each in members}
        passes = min(decisions, 2 * len(config.games) * len(characters))
        yield ExpectedCalls("player", (passes, passes), token_range(prompt), (0, 1), prompt)
        return
    # The high case: every answer is rejected until it bypasses the verifier, or is unreadable once.
    verified, most = config.stage == "verified", roles["player"].max_tokens
    attempts = min(config.bypass_after + 1 if verified else 2, config.max_attempts)
    written = (1 if config.stage == "simple" else min(_SHORT_EXPLANATION, most), most)
    yield ExpectedCalls(
        "player", (decisions, decisions * attempts), token_range(prompt), written, prompt
    )
    answer, examples = "(the player's answer)", range(config.prompts.examples_shown)
    questions = {
        "verifier": (prompts.verifier(game, "A", answer, examples), config.bypass_after),
        "extractor": (prompts.extractor(game, "A", answer), 2),
    }
    for role, (question, asked) in questions.items():
        if role in roles:
            low, high = token_range(question)
            count = (decisions, decisions * min(asked, config.max_attempts))
            inputs = (low + written[0], high + written[1])
            yield ExpectedCalls(role, count, inputs, (1, roles[role].max_tokens), question)
