"""The Mesa agent of matches."""

from coopsim.agents.roster_agent import RosterAgent


class MatchAgent(RosterAgent):
    """It may play several matches at once, and carries nothing from one to another."""

    @property
    def payoff(self) -> float:
        """In the latest round, over all its matches."""
        return float(self.model.earned[self.index])

    @property
    def score(self) -> float:
        return float(self.model.scores[self.index])
