"""The swarm as a whole: means and volatility, clusters and drift."""

import math

import numpy as np
import pandas as pd

from coopsim.analysis.tidy import tidy, tidy_model_vars
from coopsim.torus import neighbor_pairs, wrap

HEADING_BINS = 24


def swarm_summary(model_vars: pd.DataFrame, burn_in: int = 0) -> dict[str, float]:
    """One trial's means and volatilities (standard deviations over time), as in Tables 1 and 2.

    Step 0 is left out: it is the random start, which no agent chose. So are the steps up to
    `burn_in`.
    """
    model_vars = tidy_model_vars(model_vars)
    played = model_vars[model_vars["step"] > burn_in]
    return {
        "cooperation_rate": float(played["cooperation_rate"].mean()),
        "cooperation_volatility": float(played["cooperation_rate"].std()),
        "mean_neighbors": float(played["mean_neighbors"].mean()),
        "neighbors_volatility": float(played["mean_neighbors"].std()),
    }


def clusters(agents: pd.DataFrame, width: float, radius: float) -> pd.DataFrame:
    """For each step, the neighbour graph's connected groups of two or more agents.

    Gives their number, mean and largest size, the share of agents alone, and the number of
    such groups in the graph of cooperators only.
    """
    import networkx as nx  # slow to import

    rows = []
    for step, state in tidy(agents).groupby("step"):
        pairs = neighbor_pairs(wrap(state[["x", "y"]].to_numpy(dtype=float), width), width, radius)
        edges = np.column_stack([pairs.first, pairs.second])
        cooperates = (state["strategy"] == "C").to_numpy()
        sizes, cooperative = (
            [len(group) for group in nx.connected_components(nx.from_edgelist(chosen.tolist()))]
            for chosen in (edges, edges[cooperates[edges].all(axis=1)])
        )
        rows.append(
            {
                "step": step,
                "clusters": len(sizes),
                "mean_size": sum(sizes) / len(sizes) if sizes else math.nan,
                "largest": max(sizes, default=0),
                "alone": 1 - sum(sizes) / len(state),
                "cooperative_clusters": len(cooperative),
            }
        )
    return pd.DataFrame(rows)


def heading_counts(agents: pd.DataFrame) -> pd.DataFrame:
    """Moves by the strategy chosen with them and by heading, with their unit vectors' sums.

    Bins are centred on multiples of 15°, because language models favour round angles.
    Tables of several trials may be concatenated.
    """
    moved = (agents["move_distance"] > 0).to_numpy()
    strategy = agents["chosen_strategy" if "chosen_strategy" in agents else "strategy"]
    directions, size = agents["move_direction"].to_numpy(dtype=float), 360 / HEADING_BINS
    tables = []
    for name in "CD":
        degrees = directions[moved & (strategy == name).to_numpy()]
        bins = np.floor(degrees / size + 0.5).astype(int) % HEADING_BINS
        radians = np.radians(degrees)
        sums = {
            column: np.bincount(bins, weights, minlength=HEADING_BINS)
            for column, weights in (("moves", None), ("x", np.cos(radians)), ("y", np.sin(radians)))
        }
        heading = np.arange(HEADING_BINS) * size
        tables.append(pd.DataFrame({"strategy": name, "heading": heading, **sums}))
    return pd.concat(tables, ignore_index=True)


def drift(counts: pd.DataFrame) -> pd.DataFrame:
    """From `heading_counts`: each strategy's circular mean, and its concentration from 0 to 1."""
    sums = counts.groupby("strategy")[["moves", "x", "y"]].sum()
    concentration = np.hypot(sums["x"], sums["y"]) / sums["moves"].where(sums["moves"] > 0)
    heading = np.degrees(np.arctan2(sums["y"], sums["x"])).round(9) % 360
    return pd.DataFrame(
        {
            "moves": sums["moves"],
            "mean_heading": heading.where(concentration > 1e-9),
            "concentration": concentration,
        }
    ).reset_index()
