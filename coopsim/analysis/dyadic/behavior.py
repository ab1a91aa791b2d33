"""What each player of the one-shot games did."""

import pandas as pd

from coopsim.analysis.dyadic.matrices import cooperation_values
from coopsim.analysis.tidy import tidy


def dyadic_behavior(decisions: pd.DataFrame) -> pd.DataFrame:
    """A row an agent: its cooperation rate and mean payoff over the games it was dealt."""
    decisions = tidy(decisions)
    return outcomes(decisions).groupby(decisions["agent_id"]).mean()


def outcomes(decisions: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "cooperation_rate": cooperation_values(decisions),
            "mean_payoff": decisions["payoff"].astype(float),
        }
    )
