"""The Mesa agents. Their state lives in their model's arrays; these are windows onto it."""

from collections.abc import Mapping
from typing import Any

from mesa import Agent
from mesa.discrete_space import CellAgent
from mesa.experimental.continuous_space import ContinuousSpaceAgent

from coopsim.agents.policy import SwarmObservation
from coopsim.agents.swarm.scene import STRATEGY_OF
from coopsim.games import Strategy


class RosterAgent(Agent):  # type: ignore[misc]
    @property
    def index(self) -> int:
        return int(self.unique_id) - 1

    @property
    def personality(self) -> str:
        return str(self.model.roster.personality[self.index])

    @property
    def traits(self) -> Mapping[str, float]:
        traits: Mapping[str, float] = self.model.roster.traits_of(self.index)
        return traits


class SwarmAgent(ContinuousSpaceAgent, RosterAgent):  # type: ignore[misc]
    """`position` and `strategy` may be set between steps."""

    @property
    def strategy(self) -> Strategy:
        return STRATEGY_OF[self.model.cooperating.item(self.index)]

    @strategy.setter
    def strategy(self, strategy: Strategy) -> None:
        if strategy not in STRATEGY_OF:
            raise ValueError(f'a strategy is "C" or "D", not {strategy!r}')
        self.model.cooperating[self.index] = strategy == "C"

    @property
    def payoff(self) -> float:
        return float(self.model.earned[self.index])

    @property
    def score(self) -> float:
        return float(self.model.scores[self.index])

    @property
    def reasoning(self) -> str | None:
        reasonings = self.model.moves.reasoning
        return None if reasonings is None else reasonings[self.index]

    def observe(self) -> SwarmObservation:
        """What the agent will decide its next step from: its neighbours and memories too."""
        observation: SwarmObservation = self.model.observe([self.unique_id])[0]
        return observation


class DyadicAgent(CellAgent, RosterAgent):  # type: ignore[misc]
    """A stateless player of one-shot games. Its attributes describe the latest round only."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.cooperated: bool | None = None
        self.payoff: float | None = None
