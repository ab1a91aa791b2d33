"""How agents' traits go with their behaviour (Hishiki et al., Figure 4), for any traits."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from coopsim.analysis.dyadic.matrices import cooperation_values
from coopsim.analysis.statistics.intervals import correlation_p, mean_of_measure, pearson

TRAIT_PREFIX = "trait_"
SIGNIFICANCE = 0.05


def swarm_behavior(agents: pd.DataFrame) -> pd.DataFrame:
    """A row an agent: the paper's five measures of one trial. Mutations count as switches."""
    order = np.lexsort((agents["step"], agents["agent_id"]))
    ids, played = agents["agent_id"].to_numpy()[order], agents["step"].to_numpy()[order] > 0
    cooperates = (agents["strategy"] == "C").to_numpy()[order]
    switched = np.append(False, (cooperates[1:] != cooperates[:-1]) & (ids[1:] == ids[:-1]))
    columns = {"cooperates": cooperates, "switched": switched} | {
        name: agents[name].to_numpy(dtype=float)[order]
        for name in ("neighbors", "move_distance", "score")
    }
    steps = pd.DataFrame(columns)[played].groupby(ids[played])
    return pd.DataFrame(
        {
            "cooperation_rate": steps["cooperates"].mean(),
            "mean_neighbors": steps["neighbors"].mean(),
            "distance_moved": steps["move_distance"].sum(),
            "strategy_switches": steps["switched"].sum(),
            "final_score": steps["score"].last(),
        }
    ).rename_axis("agent_id")


def dyadic_behavior(decisions: pd.DataFrame) -> pd.DataFrame:
    """A row an agent: its cooperation rate and mean payoff over the games it was dealt."""
    rows = pd.DataFrame(
        {
            "cooperation_rate": cooperation_values(decisions),
            "mean_payoff": decisions["payoff"].astype(float),
        }
    )
    return rows.groupby(decisions["agent_id"]).mean()


def agent_traits(agents: pd.DataFrame) -> pd.DataFrame:
    """A row an agent, from the `trait_` columns. NaN where an agent lacks a trait."""
    columns = [name for name in agents.columns if name.startswith(TRAIT_PREFIX)]
    traits = agents.drop_duplicates("agent_id").set_index("agent_id")[columns]
    return traits.rename(columns=lambda name: name.removeprefix(TRAIT_PREFIX)).astype(float)


def trait_correlations(traits: pd.DataFrame, behaviour: pd.DataFrame) -> pd.DataFrame:
    """Pearson's `r` and its `p` for each trait and behaviour, over the agents of one trial."""
    outcomes = behaviour.reindex(traits.index).to_numpy(dtype=float).T
    rows = []
    for trait, values in zip(traits.columns, traits.to_numpy(dtype=float).T, strict=True):
        for measure, outcome in zip(behaviour.columns, outcomes, strict=True):
            r, agents = pearson(values, outcome)
            rows.append((trait, measure, r, correlation_p(r, agents), agents))
    return pd.DataFrame(rows, columns=["trait", "behaviour", "r", "p", "agents"])


def average_correlations(trials: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The mean r over the `trials` in which it is defined, and how many were `significant`."""
    return pd.DataFrame(
        {
            "trait": trait,
            "behaviour": behaviour,
            **mean_of_measure("r", rows["r"]),
            "trials": int(rows["r"].count()),
            "significant": int((rows["p"] < SIGNIFICANCE).sum()),
        }
        for (trait, behaviour), rows in pd.concat(trials).groupby(
            ["trait", "behaviour"], sort=False
        )
    )
