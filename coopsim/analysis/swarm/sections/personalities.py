"""The swarm by personality."""

from collections.abc import Mapping

import pandas as pd

from coopsim.analysis.report.conditions import Condition, Trial
from coopsim.analysis.report.personalities import Breakdown
from coopsim.analysis.swarm import paper
from coopsim.analysis.swarm.behavior import swarm_behavior
from coopsim.analysis.swarm.sections.dynamics import paper_setting

_COLUMNS = ["step", "agent_id", "strategy", "neighbors", "move_distance", "score"]


class SwarmBreakdown(Breakdown):
    quoted_from = f"Hishiki et al., for {paper.MODEL}"

    def read(self, condition: Condition, trial: Trial) -> tuple[pd.DataFrame, pd.DataFrame]:
        behaviour = swarm_behavior(trial.run.read_agents(_COLUMNS), trial.burn_in)
        return trial.run.read_agents(steps=[1]), behaviour

    def quoted(self, condition: Condition) -> Mapping[tuple[str, str], float]:
        setting = paper_setting(condition) if condition.prompted else None
        return paper.TRAITS.get(setting, {}) if setting else {}
