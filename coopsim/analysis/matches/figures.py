"""Figures of matches."""

import math
from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from coopsim.analysis.report.style import COLORS, panels, series_style, styled, wrapped


@styled
def curves_figure(tables: Mapping[str, pd.DataFrame], x_label: str, y_label: str) -> Figure:
    """A panel for each table, with a line for each of its columns. Values lie between 0 and 1."""
    names = list(dict.fromkeys(name for table in tables.values() for name in table.columns))
    widest = max(len(table.columns) for table in tables.values())
    own_legends = len(names) > max(widest, len(COLORS))  # in one legend, colours would repeat
    size = (7.0, 3.2) if len(tables) == 1 else (4.6, 2.6 + own_legends * 0.1 * widest)
    legend_height = 0 if own_legends else 0.25 * math.ceil(len(names) / 4)
    figure, axes = panels(len(tables), 2, size, extra=(0, legend_height))
    handles = {}
    for ax, (title, table) in zip(axes, tables.items(), strict=True):
        for name, values in table.items():
            place = (list(table.columns) if own_legends else names).index(name)
            every, style = max(1, len(values) // 10), series_style(place)
            (handles[name],) = ax.plot(values.index, values, lw=1.2, ms=4, markevery=every, **style)
        ax.set(xlabel=x_label, ylabel=y_label, ylim=(-0.03, 1.03))
        ax.set_title(wrapped(title, 50) if len(tables) > 1 else "")
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        if own_legends:
            labels = [wrapped(name, 24) for name in table.columns]
            ax.legend(ax.lines, labels, loc="upper center", bbox_to_anchor=(0.5, -0.25), ncols=2)
    if not own_legends:
        labels, columns = [wrapped(name, 30) for name in handles], min(4, len(names))
        figure.legend(handles.values(), labels, loc="outside lower center", ncols=columns)
    return figure


@styled
def agreement_figure(people: pd.Series, players: Mapping[str, pd.Series]) -> Figure:
    """A panel for each player, with a point for each game."""
    figure, axes = panels(len(players), 3, (3.1, 3.2))
    for ax, (name, rates) in zip(axes, players.items(), strict=True):
        ax.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=0.8)
        ax.scatter(people, rates, s=10, color=COLORS[0], alpha=0.7, linewidth=0)
        ax.set(
            title=wrapped(name, 32),
            xlabel="Share of people taking C",
            ylabel="Its probability of C",
        )
        ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")
    return figure
