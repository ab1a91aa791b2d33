"""What an agent of the swarm decides from."""

from dataclasses import dataclass
from typing import NamedTuple

from coopsim.agents.policy import Observation
from coopsim.games import Strategy


class Encounter(NamedTuple):
    """One remembered game, and what the agent that remembers it earned."""

    step: int
    own_strategy: Strategy
    other_strategy: Strategy
    payoff: float


class Neighbor(NamedTuple):
    agent_id: int
    distance: float
    angle: float
    strategy: Strategy
    history: tuple[Encounter, ...]  # newest first


@dataclass(frozen=True)
class SwarmObservation(Observation):
    x: float
    y: float
    strategy: Strategy
    score: float
    neighbors: tuple[Neighbor, ...]  # nearest first
    width: float
    radius: float
    max_speed: float
    R: float
    S: float
    T: float
    P: float
