"""Figures of the swarm: where agents are, how it changes, and where they head."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from coopsim.analysis.report.style import (
    COLORS,
    STRATEGY_COLORS,
    STRATEGY_NAMES,
    panels,
    styled,
    wrapped,
)
from coopsim.analysis.swarm.dynamics import HEADING_BINS, drift

_SHAPES = {"C": "o", "D": "^"}


@styled
def snapshots_figure(states: Mapping[str, pd.DataFrame], widths: Mapping[str, float]) -> Figure:
    """A row for each table of agents, and a panel for each step in it."""
    columns = max(agents["step"].nunique() for agents in states.values())
    figure, axes = panels(len(states) * columns, columns, (2.15, 2.25), extra=(0.7, 0.35))
    for ax in axes:
        ax.set_visible(False)
    for row, (name, agents) in enumerate(states.items()):
        for ax, (step, state) in zip(axes[row * columns :], agents.groupby("step"), strict=False):
            for strategy, color in STRATEGY_COLORS.items():
                own = state[state["strategy"] == strategy]
                dots = ax.scatter(
                    own["x"], own["y"], min(12, 3000 / len(state)), color, marker=_SHAPES[strategy]
                )
                dots.set(linewidth=0, rasterized=len(state) > 300)
            limits = (0, widths[name])
            ax.set(visible=True, title=f"Step {step}", xlim=limits, ylim=limits, aspect="equal")
            ax.set(xticks=limits, yticks=limits)
            ax.set_xlabel("x", labelpad=-8)
            ax.set_ylabel("y", labelpad=-12)
            ax.spines[:].set_visible(True)
        if len(states) > 1:
            axes[row * columns].set_ylabel(wrapped(name) + "\n\ny", labelpad=-12)
    handles = [
        Line2D([], [], color=c, marker=_SHAPES[s], ls="") for s, c in STRATEGY_COLORS.items()
    ]
    figure.legend(handles, list(STRATEGY_NAMES.values()), loc="outside lower center", ncols=2)
    return figure


@styled
def series_figure(trials: Mapping[str, Sequence[pd.DataFrame]]) -> Figure:
    """Cooperation and neighbours over time: each condition's first trial, over its others."""
    figure, axes = panels(2 * len(trials), 2, (4.6, 1.9), extra=(0, 0.3))
    panel_rows = zip(trials.items(), axes[::2], axes[1::2], strict=True)
    for (name, tables), cooperation, neighbors in panel_rows:
        for ax, column, label, color in (
            (cooperation, "cooperation_rate", "Cooperation rate", COLORS[0]),
            (neighbors, "mean_neighbors", "Mean neighbours", "black"),
        ):
            for table in tables[1:]:
                ax.plot(table["step"], table[column], color="#bbbbbb", linewidth=0.5)
            ax.plot(tables[0]["step"], tables[0][column], color=color, linewidth=1.1)
            ax.set(xlabel="Step", ylabel=label, title=wrapped(name, 56) if len(trials) > 1 else "")
            ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        cooperation.set_ylim(-0.03, 1.03)
    top = max(1, *(ax.get_ylim()[1] for ax in axes[1::2]))
    for ax in axes[1::2]:
        ax.set_ylim(0, top)
    return figure


@styled
def drift_figure(counts: Mapping[str, pd.DataFrame]) -> Figure:
    """Polar histograms of `heading_counts`, with a line at each strategy's circular mean."""
    height = 2.9 + 0.17 * max(wrapped(name).count("\n") for name in counts)
    figure, axes = panels(len(counts), 4, (2.5, height), extra=(0.3, 0.35), projection="polar")
    half_bin = np.pi / HEADING_BINS
    for ax, (name, table) in zip(axes, counts.items(), strict=True):
        moves = table.groupby(["strategy", "heading"])["moves"].sum()
        shares = (moves / moves.groupby("strategy").transform("sum")).fillna(0)
        top = max(shares.max(), 0.05) * 1.08
        for mean in drift(table).itertuples():
            own, color = shares[mean.strategy], STRATEGY_COLORS[mean.strategy]
            angles = (np.radians(own.index.to_numpy())[:, None] + [-half_bin, half_bin]).ravel()
            ax.fill(angles, np.repeat(own.to_numpy(), 2), facecolor=(color, 0.15), edgecolor=color)
            ray = np.radians([mean.mean_heading] * 2)
            ax.plot(ray, [0, top * mean.concentration], color=color, linewidth=2.2)
        ax.set(ylim=(0, top), xticks=np.radians([0, 90, 180, 270]), yticks=[])
        title = wrapped(name) + "\n" if len(counts) > 1 else ""
        ax.set_title(f"{title}rim: {top:.1%} of moves", y=1.14)
    handles = [Line2D([], [], color=color, linewidth=2.2) for color in STRATEGY_COLORS.values()]
    figure.legend(handles, list(STRATEGY_NAMES.values()), loc="outside lower center", ncols=2)
    return figure
