"""Proportions, and differences between two independent samples, with 95% intervals."""

import math

import pandas as pd
from scipy import stats

from coopsim.analysis.statistics.intervals import Estimate, t_quantile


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
