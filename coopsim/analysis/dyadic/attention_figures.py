"""The correlation profile (Figure 5 of Palatsi et al.), and the knock-out beside its control."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from coopsim.analysis.dyadic.attention import PAYOFFS
from coopsim.analysis.report.style import panels, series_style, styled, wrapped

PAYOFF_NAMES = {"R": "R, reward", "S": "S, sucker", "T": "T, temptation", "P": "P, punishment"}


@styled
def profile_figure(profiles: Mapping[str, pd.DataFrame]) -> Figure:
    """A panel for each named `correlation_profile`."""
    size = (6.4, 3.4) if len(profiles) == 1 else (9.2 / min(3, len(profiles)), 2.9)
    figure, axes = panels(len(profiles), 3, size, extra=(0, 0.3))
    for ax, (name, profile) in zip(axes, profiles.items(), strict=True):
        ax.axhline(0, color="#888888", linewidth=0.8)
        handles = []
        for index, payoff in enumerate(PAYOFFS):
            own = profile[profile["payoff"] == payoff]
            handles += ax.plot(own["layer"], own["r_smoothed"], lw=1.3, ms=3, **series_style(index))
        if profile["r"].isna().all():
            ax.text(0.5, 0.7, "r is undefined", ha="center", transform=ax.transAxes)
        ax.set(title=wrapped(name, 40), xlabel="Layer", ylim=(-1, 1))
        ax.set_xlim(-0.5, profile["layer"].max() + 0.5)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.grid(axis="y", color="#e6e6e6")
    for ax in axes[::3]:
        ax.set_ylabel("r of attention with cooperation")
    figure.legend(handles, PAYOFF_NAMES.values(), loc="outside lower center", ncols=4)
    return figure


@styled
def knockout_figure(effects: pd.DataFrame) -> Figure:
    """A panel for each payoff of `knockout_effects`, on one scale."""
    figure, axes = panels(len(PAYOFFS), 2, (4.4, 2.3), extra=(0, 0.3))
    for index, (ax, payoff) in enumerate(zip(axes, PAYOFFS, strict=True)):
        own = effects[effects["payoff"] == payoff]
        places = np.arange(len(own))
        ax.axhline(0, color="#888888", linewidth=0.8)
        handles = []
        for measure, shift, style in (
            ("change", -0.1, {"color": "#000000", "marker": "o"}),
            ("control", 0.1, {"color": "#888888", "marker": "s", "mfc": "white"}),
        ):
            low, high = own[f"{measure}_low"], own[f"{measure}_high"]
            ax.vlines(places + shift, low, high, color=style["color"], linewidth=1)
            handles += ax.plot(places + shift, own[measure], ls="", ms=4, **style)
        bands = zip(own["first_layer"], own["last_layer"], strict=True)
        labels = [f"{first}–{last}" if first < last else f"{first}" for first, last in bands]
        ax.set_xticks(places, labels, rotation=90 if len(labels) > 8 else 0)
        ax.set(title=PAYOFF_NAMES[payoff], xlabel="Layers blocked", xlim=(-0.5, len(own) - 0.5))
        if index % 2 == 0:
            ax.set_ylabel("Change in P(cooperate)")
        if index:
            ax.sharey(axes[0])
    axes[0].autoscale(axis="y")
    names = ["the payoff's tokens blocked", "control: as many other tokens"]
    figure.legend(handles, names, loc="outside lower center", ncols=2)
    return figure
