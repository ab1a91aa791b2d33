"""Differences in cooperation over the same games, by kind of game."""

from collections.abc import Mapping

import pandas as pd

from coopsim.analysis.dyadic.matrices import long_form
from coopsim.analysis.statistics.effects import effects, holm


def games_by_kind(games: pd.DataFrame, R: float, P: float) -> dict[str, pd.DataFrame]:
    """The rows of each kind of game that has any. Games on a border are only among all games."""
    S, T = games["S"], games["T"]
    kinds = {
        "all games": games,
        "harmony": games[(S > P) & (T < R)],
        "snowdrift": games[(S > P) & (T > R)],
        "stag hunt": games[(S < P) & (T < R)],
        "prisoner's dilemma": games[(S < P) & (T > R)],
    }
    return {name: rows for name, rows in kinds.items() if len(rows)}


def game_effects(matrices: Mapping[str, pd.DataFrame], R: float, P: float) -> pd.DataFrame:
    """Each matrix less the first, paired by game. `p_holm` is corrected for all the rows."""
    (baseline, first), *others = matrices.items()
    rows = []
    for name, matrix in others:
        shared = long_form(first, "first").merge(long_form(matrix, "other")).dropna()
        for kind, games in games_by_kind(shared, R, P).items():
            sides = games[["first", "other"]].reset_index().melt("index", var_name="side")
            found = effects(sides, "value", "side", "index", within=(0, 1)).iloc[0]
            rows.append({"source": name, "baseline": baseline, "games": kind, **found})
    columns = ["source", "baseline", "games", "estimate", "low", "high", "p", "p_holm", "n"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(p_holm=holm(table["p"]))
