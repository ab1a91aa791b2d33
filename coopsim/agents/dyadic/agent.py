"""The Mesa agent of the one-shot games."""

from typing import Any

from mesa.discrete_space import CellAgent

from coopsim.agents.roster_agent import RosterAgent


class DyadicAgent(CellAgent, RosterAgent):  # type: ignore[misc]
    """A stateless player of one-shot games. Its attributes describe the latest round only."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.cooperated: bool | None = None
        self.payoff: float | None = None
