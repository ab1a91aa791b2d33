"""The seam between a model and whoever decides: an observation goes in, a decision comes out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from coopsim.games import Label, Strategy

_STRATEGIES = {"c": "C", "cooperate": "C", "d": "D", "defect": "D"}


@dataclass(frozen=True)
class Observation:
    """All that a prompt would show. `step` is the step being decided."""

    step: int
    agent_id: int
    personality: str
    traits: Mapping[str, float]
    persona: str | None
    seed: int

    @cached_property
    def rng(self) -> np.random.Generator:
        """Seeded by the run, the step and the agent."""
        return np.random.default_rng(self.seed)


@dataclass(frozen=True)
class DyadicObservation(Observation):
    R: float
    S: float
    T: float
    P: float
    cooperate_label: Label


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


@dataclass(frozen=True)
class Decision:
    """A strategy, "C" or "D", and in the swarm a move. Directions are degrees from +x."""

    strategy: str
    distance: float = 0.0
    direction: float = 0.0
    reasoning: str | None = None

    def __post_init__(self) -> None:
        strategy = _STRATEGIES.get(str(self.strategy).lower())
        if strategy is None:
            raise ValueError(f'a strategy is "C" or "D", not {self.strategy!r}')
        if not (0 <= self.distance < math.inf and math.isfinite(self.direction)):
            raise ValueError(f"no move has distance {self.distance}, direction {self.direction}")
        if not isinstance(self.reasoning, str | None):
            raise ValueError("the reasoning must be text")
        object.__setattr__(self, "strategy", strategy)


class Policy:
    """Decides for agents in Python. Override `decide`, or `decide_batch` to take a step at once.

    A decision must follow from its observation alone, `observation.rng` included, since a resumed
    run does not ask again for the decisions that it has.
    """

    models: ClassVar[tuple[str, ...]] = ("swarm", "dyadic")

    def decide(self, observation: Any) -> Decision:
        raise NotImplementedError("a policy needs a decide or a decide_batch method")

    def decide_batch(self, observations: Sequence[Any]) -> Sequence[Decision]:
        return [self.decide(observation) for observation in observations]
