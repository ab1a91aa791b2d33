"""The seam between a model and whoever decides: an observation goes in, a decision comes out."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np

from coopsim.llm.journal import CallKey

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

    def call_key(self, role: str, attempt: int = 1) -> CallKey:
        """Under which the journal keeps what was decided from this."""
        return CallKey(self.step, self.agent_id, role, attempt)


# Observations of every sort that a model makes, given some of its constructor's arguments.
ObservationSampler = Callable[[dict[str, Any]], Sequence[Observation]]


@dataclass(frozen=True)
class Decision:
    """A strategy, "C" or "D", and in the swarm a move. Directions are degrees from +x."""

    strategy: str
    distance: float = 0.0
    direction: float = 0.0
    reasoning: str | None = None
    message: str | None = None  # to the neighbours or the partner, where the config has `messages`

    def __post_init__(self) -> None:
        strategy = _STRATEGIES.get(str(self.strategy).lower())
        if strategy is None:
            raise ValueError(f'a strategy is "C" or "D", not {self.strategy!r}')
        if not (0 <= self.distance < math.inf and math.isfinite(self.direction)):
            raise ValueError(
                "a move needs a finite distance of 0 or more and a finite direction, not "
                f"{self.distance} and {self.direction}"
            )
        for name in ("reasoning", "message"):
            if not isinstance(getattr(self, name), str | None):
                raise ValueError(f"the {name} must be text")
        object.__setattr__(self, "strategy", strategy)


def without_defaults(record: Any) -> dict[str, Any]:
    """A dataclass's or named tuple's fields, but for those that hold their default.

    Only these are journalled, so that a field can be added without changing any stored run.
    """
    record_class: Any = type(record)
    defaults = _defaults(record_class).items()
    return {
        name: value for name, default in defaults if (value := getattr(record, name)) != default
    }


@cache
def _defaults(record_class: Any) -> dict[str, Any]:
    if hasattr(record_class, "_fields"):
        return {**dict.fromkeys(record_class._fields, MISSING), **record_class._field_defaults}
    return {
        each.name: each.default if each.default_factory is MISSING else each.default_factory()
        for each in fields(record_class)
    }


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
