"""Observations in a crowd and alone, with and without memory, to check a policy on."""

from typing import Any

from coopsim.agents.swarm.observation import SwarmObservation
from coopsim.model.swarm.model import SwarmModel


def sample_observations(settings: dict[str, Any]) -> list[SwarmObservation]:
    observations = []
    for width, memory_length in ((100, 0), (100, 3), (5000, 1)):
        world: dict[str, Any] = {"n_agents": 10, "width": width, "memory_length": memory_length}
        model = SwarmModel(**world | settings)
        for _ in range(4):
            observations += model.observe()
            model.step()
    return observations
