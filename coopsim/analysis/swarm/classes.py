"""The class of a swarm's dynamics: A (scattered defection), B (stable cooperation) or C (cycles).

Hishiki et al. assign classes by eye. These rules are ours.
"""

import math

import numpy as np
import pandas as pd

from coopsim.analysis.tidy import tidy_model_vars

LOW_COOPERATION, HIGH_COOPERATION, HIGH_VOLATILITY = 0.2, 0.7, 0.07
UNCLASSIFIED = "unclassified"
_PAPER_AGENTS = 100
# What is left of HIGH_VOLATILITY once a hundred tossed coins are allowed for.
_SHARED_VOLATILITY = 0.05
_SWING = 1.5  # in the series' standard deviations; a square wave's is 2
# By the steps averaged: the swing, in standard deviations of chance, that chance seldom repeats.
_SWINGS_BEYOND_CHANCE = {5: 4.5, 1: 9.0}
_LEAST_SWINGS = 4  # two falls and two recoveries


def swarm_class(mean: float, volatility: float, n_agents: int = _PAPER_AGENTS) -> str:
    """The class from two numbers, as the paper's tables give them.

    They cannot tell one collapse from cycles. With the time series, use `dynamics_class`.
    """
    if math.isnan(mean) or math.isnan(volatility):
        return UNCLASSIFIED
    if mean < LOW_COOPERATION:
        return "A"
    more_noise = mean * (1 - mean) * (1 / n_agents - 1 / _PAPER_AGENTS)
    if volatility**2 - more_noise >= HIGH_VOLATILITY**2:
        return "C"
    return "B" if mean >= HIGH_COOPERATION else UNCLASSIFIED


def dynamics_class(model_vars: pd.DataFrame, n_agents: int, burn_in: int = 0) -> str:
    """The class of one trial. A single collapse, or a steady and middling rate, is none of them."""
    series = tidy_model_vars(model_vars).sort_values("step")
    rates = series.loc[series["step"] > burn_in, "cooperation_rate"].to_numpy(dtype=float)
    if len(rates) < 2 or np.isnan(rates).any():
        return UNCLASSIFIED
    if rates.mean() < LOW_COOPERATION:
        return "A"
    # The variance that the rate would have if every agent decided on its own.
    noise = float(np.mean(rates * (1 - rates))) / (n_agents - 1) if n_agents > 1 else 0.25
    if rates.var(ddof=1) - noise < max(_SHARED_VOLATILITY**2, noise):
        return "B" if rates.mean() >= HIGH_COOPERATION else UNCLASSIFIED
    for window, deviations in _SWINGS_BEYOND_CHANCE.items():
        smooth = np.convolve(rates, np.full(window, 1 / window), "valid")
        size = max(_SWING * rates.std(), deviations * math.sqrt(noise))
        if _swings(smooth.tolist(), size) >= _LEAST_SWINGS:
            return "C"
    return UNCLASSIFIED


def _swings(rates: list[float], size: float) -> int:
    """How many falls and rises of this size follow each other."""
    swings, direction, low, high = 0, 0, rates[0], rates[0]
    for rate in rates:
        low, high = min(low, rate), max(high, rate)
        if turn := 1 if rate - low >= size else -1 if high - rate >= size else 0:
            swings += turn != direction
            direction, low, high = turn, rate, rate
    return swings
