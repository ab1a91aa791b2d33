"""How a personality differs from a baseline, in the one-shot games and in fixed situations."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from coopsim.analysis.dyadic.figures import matrices_figure
from coopsim.analysis.dyadic.matrices import cooperation_matrix, long_form
from coopsim.analysis.dyadic.phenotypes import nearest_phenotype
from coopsim.analysis.report.charts import lines_figure
from coopsim.analysis.report.page import Caution, Content, Figure, Table
from coopsim.analysis.statistics.intervals import Estimate, mean_interval, t_quantile

_MEASURES = {"cooperated": "Cooperation rate", "approach": "Distance moved toward neighbours"}


def proportion(values: pd.Series) -> Estimate:
    """With Wilson's interval, which stays honest at 0 and 1."""
    if values.empty:
        return Estimate(math.nan)
    interval = stats.binomtest(int(values.sum()), len(values)).proportion_ci(method="wilson")
    return Estimate(float(values.mean()), interval.low, interval.high)


def proportion_difference(first: pd.Series, second: pd.Series) -> Estimate:
    """With Newcombe's interval."""
    a, b = proportion(first), proportion(second)
    below = math.hypot(a.value - a.low, b.high - b.value)
    above = math.hypot(a.high - a.value, b.value - b.low)
    return Estimate(a.value - b.value, a.value - b.value - below, a.value - b.value + above)


def mean_difference(first: pd.Series, second: pd.Series) -> Estimate:
    """With Student's interval, on the smaller sample's degrees of freedom."""
    gap, smaller = float(first.mean() - second.mean()), min(len(first), len(second))
    if smaller < 2:
        return Estimate(gap)
    margin = t_quantile(smaller - 1) * math.hypot(first.sem(), second.sem())
    return Estimate(gap, gap - margin, gap + margin)


def game_differences(own: pd.DataFrame, baseline: pd.DataFrame, R: float, P: float) -> pd.DataFrame:
    """Two cooperation matrices compared by kind of game, with intervals over the games."""
    games = long_form(own, "personality").merge(long_form(baseline, "baseline")).dropna()
    S, T = games["S"], games["T"]
    regions = {
        "all games": np.ones(len(games), bool),
        "harmony": (S > P) & (T < R),
        "snowdrift": (S > P) & (T > R),
        "stag hunt": (S < P) & (T < R),
        "prisoner's dilemma": (S < P) & (T > R),
    }
    rows = [
        {"games": name, **part[["personality", "baseline"]].mean()}
        | mean_interval(part["personality"] - part["baseline"]).named("difference")
        for name, inside in regions.items()
        if len(part := games[inside])
    ]
    return pd.DataFrame(rows)


def situation_differences(decisions: pd.DataFrame) -> pd.DataFrame:
    """A row for each situation and measure. Unreadable replies are left out."""
    rows = []
    for situation, group in decisions.groupby("situation", sort=False):
        readable = group[group["status"] != "unreadable"]
        for measure in _MEASURES if situation != "alone" else ["cooperated"]:
            own, baseline = (
                readable.loc[readable["side"] == side, measure].astype(float)
                for side in ("personality", "baseline")
            )
            compare = proportion_difference if measure == "cooperated" else mean_difference
            rows.append(
                {"situation": situation, "measure": measure}
                | {"personality": own.mean(), "baseline": baseline.mean()}
                | compare(own, baseline).named("difference")
            )
    return pd.DataFrame(rows)


def dyadic_blocks(
    name: str, own: pd.DataFrame, baseline: pd.DataFrame, R: float, P: float
) -> Iterator[Content]:
    for who, decisions in ((name, own), ("the baseline", baseline)):
        if unresolved := decisions["cooperated"].isna().sum():
            yield Caution(f"For {who}, {unresolved} of {len(decisions)} decisions are unresolved.")
        if bypassed := decisions["bypassed"].sum():
            yield Caution(f"For {who}, {bypassed} decisions bypassed the verifier.")
    first, second = cooperation_matrix(own), cooperation_matrix(baseline)
    matrices = {name: first, "unspecified (baseline)": second}
    phenotype, msd = nearest_phenotype(first, R, P)
    if phenotype == "none":
        yield f"It resembles no phenotype (least mean squared deviation {msd:.3f})."
    else:
        yield f"The nearest phenotype is {phenotype} (mean squared deviation {msd:.3f})."
    caption = "Cooperation by kind of game, with 95% intervals over games."
    yield Table("games", caption, game_differences(first, second, R, P))
    payoffs = dict.fromkeys(matrices, (R, P))
    yield Figure(
        "matrices", "Cooperation in each game.", lambda: matrices_figure(matrices, payoffs)
    )


def swarm_blocks(name: str, decisions: pd.DataFrame) -> Iterator[Content]:
    if unreadable := int((decisions["status"] == "unreadable").sum()):
        yield Caution(
            f"{unreadable} of {len(decisions)} replies were unreadable, and are left out."
        )
    caption = "The share that cooperated, and the approach to the neighbours, with 95% intervals."
    yield Table("situations", caption, situation_differences(decisions))
    readable = decisions[decisions["status"] != "unreadable"]
    rows = pd.DataFrame(
        {"series": name if side == "personality" else side, "situation": situation}
        | proportion(group["cooperated"]).named("cooperated")
        | mean_interval(group["approach"]).named("approach")
        for (side, situation), group in readable.groupby(["side", "situation"], sort=False)
    )
    yield Figure(
        "situations",
        "Decisions in each situation, with 95% intervals.",
        lambda: lines_figure(rows, "situation", _MEASURES, "Situation"),
    )
    yield Table("decisions", "Every decision, with its reasoning.", decisions, shown=False)
