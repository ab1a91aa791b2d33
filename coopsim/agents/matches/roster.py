"""The roster of matches, with each agent's rule and its node in a network."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from coopsim.agents.roster import Roster
from coopsim.configs.models.matches import MatchConfig, MatchRule
from coopsim.configs.personality import Personality
from coopsim.games import Ints


def rule_of(personality: Personality) -> MatchRule:
    rule: MatchRule = personality.rules.get("matches") or MatchRule(name=MatchConfig.default_rule)
    return rule


class MatchRoster(Roster):
    config: MatchConfig

    def _draw_rules(self, personality: Personality, members: Ints) -> None:
        self.rule[members] = str(rule_of(personality))

    def _rule_columns(self) -> dict[str, NDArray[Any]]:
        nodes = self.config.nodes
        return {"rule": self.rule} | ({"node": np.array(nodes, dtype=object)} if nodes else {})
