"""Who earned what from whom in a swarm, rebuilt from the agents' places."""

import numpy as np
import pandas as pd

from coopsim.agents.swarm.equations import discounted_payoff
from coopsim.analysis.report.by_model import sums_by_pair
from coopsim.analysis.report.conditions import Trial
from coopsim.games import Game
from coopsim.torus import neighbor_pairs


def swarm_earnings(trial: Trial, groups: pd.Series) -> pd.DataFrame:
    config, steps = trial.run.config, []
    game, group = Game(**config["payoffs"]), groups.sort_index().to_numpy()
    rows = trial.run.read_agents(["step", "x", "y", "strategy"])
    for _, state in rows[rows["step"] > trial.burn_in].groupby("step"):
        pairs = neighbor_pairs(state[["x", "y"]].to_numpy(), config["width"], config["radius"])
        own, other = np.concatenate(pairs[:2]), np.concatenate(pairs[1::-1])
        cooperates, distance = (state["strategy"] == "C").to_numpy(), np.tile(pairs.distance, 2)
        payoff = discounted_payoff(game, cooperates[own], cooperates[other], distance)
        steps.append(sums_by_pair(group[own], group[other], cooperates[own], payoff))
    return pd.concat(steps).groupby(["earner", "partner"], as_index=False).sum()
