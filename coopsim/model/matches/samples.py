"""Observations of first and later rounds, in games of every sort, to check a policy on."""

import warnings
from typing import Any

from coopsim.agents.matches.observation import MatchObservation
from coopsim.model.matches.model import MatchModel


def sample_observations(settings: dict[str, Any]) -> list[MatchObservation]:
    observations, games = [], ["prisoners-dilemma", "battle-of-the-sexes"]
    variants: list[dict[str, Any]] = [{"rounds": 4}, {"continuation": 0.8, "memory_length": 1}]
    for variant in variants:
        with warnings.catch_warnings():  # rules play here, but the policy will see these settings
            warnings.filterwarnings("ignore", ".* has no effect where")
            model = MatchModel(
                **{"games": games, "noise": 0.3, "repetitions": 2, **variant, **settings}
            )
        while model.running and model.steps < 4:
            observations += model.observe()
            model.step()
    return observations
