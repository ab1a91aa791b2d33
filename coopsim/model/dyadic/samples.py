"""Observations of all four kinds of game, to check a policy on."""

from typing import Any

from coopsim.agents.dyadic.observation import DyadicObservation
from coopsim.model.dyadic.model import DyadicModel


def sample_observations(settings: dict[str, Any]) -> list[DyadicObservation]:
    games: dict[str, Any] = {"games": {"S": [-2.5, 0, 5, 10], "T": [0, 5, 10, 15]}}
    model = DyadicModel(**games | settings)
    return [model.policies.observe(seat) for step in (1, 2) for seat in model.deal(step)]
