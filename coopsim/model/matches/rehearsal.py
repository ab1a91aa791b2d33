"""The rounds in which a new run of matches tries its prompt."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from coopsim.agents.matches.expected_calls import example_observation
from coopsim.agents.matches.prompts import match_prompt
from coopsim.agents.matches.state import MatchState
from coopsim.agents.roster import Roster
from coopsim.configs.models.matches import MatchConfig
from coopsim.model.preflight import Rehearsed, characters

_MOST_SIDES, _LATE_ROUND = 20, 30


def prompts_to_rehearse(config: MatchConfig) -> Iterator[Rehearsed]:
    state = MatchState(config, Roster(config))
    _, seats = np.unique(state.schedule.side, return_index=True)
    rounds = sorted({min(each, config.rounds or _LATE_ROUND) for each in (1, 2, _LATE_ROUND)})
    forms = {llm.structured for llm in config.roles.values()}
    orders = {True, config.outcome_order == "fixed"}
    for seat, round, (traits, persona) in product(
        seats[:_MOST_SIDES].tolist(), rounds, characters(config)
    ):
        for message, structured, first in product(
            {None, "Hello." if config.messages else None}, forms, orders
        ):
            seen = replace(
                example_observation(config, state, seat, round, message),
                traits=traits,
                persona=persona,
            )
            where = f"in round {round} of the game {config.game_names[state.schedule.game[seat]]}"
            prompt = partial(
                match_prompt, config, seen, structured=structured, cooperation_first=first
            )
            yield Rehearsed("player", where, prompt)
