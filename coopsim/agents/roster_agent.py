"""What every model's Mesa agents share: a place on the roster."""

from collections.abc import Mapping

from mesa import Agent

from coopsim.errors import CoopsimError


class RosterAgent(Agent):  # type: ignore[misc]
    def step(self) -> None:
        raise CoopsimError("agents decide all at once, not one by one: call model.step()")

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
