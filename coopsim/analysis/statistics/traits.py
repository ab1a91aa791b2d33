"""How agents' traits go with their behaviour (Hishiki et al., Figure 4), for any traits."""

from collections.abc import Sequence

import pandas as pd

from coopsim.analysis.statistics.intervals import (
    SIGNIFICANCE,
    correlation_p,
    mean_interval,
    pearson,
)
from coopsim.analysis.tidy import tidy

TRAIT_PREFIX = "trait_"


def agent_traits(agents: pd.DataFrame) -> pd.DataFrame:
    """A row an agent, from the `trait_` columns. NaN where an agent lacks a trait."""
    columns = [name for name in agents.columns if name.startswith(TRAIT_PREFIX)]
    traits = tidy(agents).drop_duplicates("agent_id").set_index("agent_id")[columns]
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
            **mean_interval(rows["r"]).within(-1, 1).named("r"),
            "trials": int(rows["r"].count()),
            "significant": int((rows["p"] < SIGNIFICANCE).sum()),
        }
        for (trait, behaviour), rows in pd.concat(trials).groupby(
            ["trait", "behaviour"], sort=False
        )
    )
