"""What the players of matches are expected to be asked."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from coopsim.agents.expected_calls import ExpectedCalls
from coopsim.agents.matches.observation import MatchObservation, PastRound
from coopsim.agents.matches.prompts import match_prompt
from coopsim.agents.matches.state import MatchState
from coopsim.agents.roster import Roster
from coopsim.configs.models.matches import MatchConfig
from coopsim.games import Ints
from coopsim.llm.backend import Message
from coopsim.llm.pricing import token_range

_SHORT_REPLY = 25  # tokens


def example_observation(
    config: MatchConfig, state: MatchState, seat: int, round: int, message: str | None = None
) -> MatchObservation:
    """A player in mid-match, after made-up rounds of mutual cooperation."""
    seen = state.observe(seat)
    window = round - 1 if config.memory_length is None else min(config.memory_length, round - 1)
    history = tuple(
        PastRound(round - 1 - age, "C", "C", seen.R, seen.other_R) for age in range(window)
    )
    heard = message if config.messages and round > 1 else None
    return replace(
        seen, step=round, round=round, score=seen.R * (round - 1), history=history, message=heard
    )


def expected_calls(config: MatchConfig, roster: Roster, members: Ints) -> Iterator[ExpectedCalls]:
    state, llm = MatchState(config, roster), roster.llm_of(members[0])
    seats = np.flatnonzero(np.isin(state.schedule.agent, members)).tolist()
    if not seats:
        return

    def prompt(round: int, message: str | None) -> tuple[Message, ...]:
        seen = example_observation(config, state, seats[0], round, message)
        return match_prompt(config, seen, structured=llm.structured, cooperation_first=True)

    chance = config.continuation or 0.0
    length = config.rounds or 1 / (1 - chance)
    # The round that an average call is in. By chance, long matches hold most of the calls.
    middle = (length + 1) / 2 if config.rounds else length
    longest = prompt(
        math.ceil(middle * (1 if config.rounds else 2)),
        "a word " * (config.max_message_length // 7),
    )
    inputs = (
        token_range(prompt(int(middle) if config.rounds else 1, None))[0],
        token_range(longest)[1],
    )
    example = prompt(min(math.ceil(length), 3), "(the other player's message)")
    if config.exact:
        agents, ways = (
            state.schedule.agent,
            (2 - (config.labels == "fixed")) * (1 + (config.outcome_order == "balanced")),
        )
        distinct = {
            (
                state.schedule.game_of(seat),
                str(roster.traits_of(agents[seat])),
                roster.persona[agents[seat]],
            )
            for seat in seats
        }
        yield ExpectedCalls("player", (ways * len(distinct),) * 2, inputs, (0, 1), example)
        return
    low = high = len(seats)
    if config.pairing == "network" and not np.isin(roster.decided_by, ["llm", "scripted"]).all():
        # Another trial's seed may put these agents on the hubs, or on the leaves.
        each = np.sort(np.bincount(state.schedule.agent, minlength=roster.size))
        low, high = int(each[: len(members)].sum()), int(each[-len(members) :].sum())
    spread = 3 * math.sqrt(2 * high * chance) * length  # three standard deviations
    fewest, most = max(low, low * length - spread), high * length + spread
    written = (min(_SHORT_REPLY, llm.max_tokens), llm.max_tokens)
    number = (fewest, most * (1 if llm.structured else min(2, config.max_attempts)))
    attempts = math.ceil(config.max_attempts * most / fewest)
    yield ExpectedCalls("player", number, inputs, written, example, attempts)
