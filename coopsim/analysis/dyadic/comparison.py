"""How close one cooperation matrix is to another."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from coopsim.analysis.statistics.intervals import (
    Z95,
    Estimate,
    fisher_interval,
    pearson,
    t_quantile,
)
from coopsim.games import Floats

_MANY_GAMES = 100


def shared_games(source: pd.DataFrame, reference: pd.DataFrame) -> tuple[Floats, Floats]:
    """Both matrices' values for the games in which both have one, matched by S and T."""
    first, second = (
        matrix.to_numpy(dtype=float).ravel() for matrix in source.align(reference, join="inner")
    )
    both = ~(np.isnan(first) | np.isnan(second))
    return first[both], second[both]


def compare(
    source: pd.DataFrame, reference: pd.DataFrame, *, adjusted: bool = False
) -> dict[str, float]:
    """`msd`, `r`, `w1` and 95% intervals (`r_low`, ...) over the number of shared `games`.

    r is NaN where either matrix is constant; all are NaN where no game is shared. The intervals
    are the paper's. Its interval for the MSD is too narrow for a small grid, so with `adjusted`,
    fewer than a hundred games get Student's on the log scale.
    """
    first, second = shared_games(source, reference)
    squares, games = (first - second) ** 2, len(first)
    msd = float(squares.mean()) if games else math.nan
    error = float(squares.std(ddof=1)) / math.sqrt(games) if games > 1 else math.nan
    interval = Estimate(msd, msd - Z95 * error, msd + Z95 * error)
    if adjusted and 1 < games < _MANY_GAMES and msd:
        factor = math.exp(t_quantile(games - 1) * error / msd)
        interval = Estimate(msd, msd / factor, msd * factor)
    # Between samples of one size, Wasserstein-1 is the mean gap between their sorted values.
    w1 = float(np.abs(np.sort(first) - np.sort(second)).mean()) if games else math.nan
    return {
        **interval.within(0, 1).named("msd"),
        **fisher_interval(*pearson(first, second)).named("r"),
        "w1": w1,
        "games": games,
    }


def comparison_table(
    sources: Mapping[str, pd.DataFrame], references: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """A row for each source and reference, with the columns of `compare`."""
    return pd.DataFrame(
        {"source": name, "reference": reference_name, **compare(source, reference)}
        for name, source in sources.items()
        for reference_name, reference in references.items()
        if source is not reference
    )


def sampling_noise(
    source: pd.DataFrame, variance: pd.DataFrame, reference: pd.DataFrame
) -> dict[str, float]:
    """The part of the MSD that the source's sampling adds: `noise`, and its `noise_share`.

    `variance` holds each game's sampling variance, p(1 − p) / (n − 1) for n independent draws.
    The share is an estimate, which can pass 1 when the MSD is nearly all noise.
    """
    msd = compare(source, reference)["msd"]
    # A game with an unknown variance makes the noise unknown, so it must not be dropped as NaN.
    variances, _ = shared_games(variance.fillna(math.inf).where(source.notna()), reference)
    known = len(variances) and np.isfinite(variances).all()
    noise = float(variances.mean()) if known else math.nan
    return {"noise": noise, "noise_share": noise / msd if msd > 1e-15 else math.nan}
