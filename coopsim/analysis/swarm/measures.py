"""A swarm run as a few numbers."""

import math
from collections.abc import Mapping
from typing import Any

from coopsim.analysis.report.conditions import RunTables, Trial
from coopsim.analysis.report.measures import SHARE, Measures, Ranges
from coopsim.analysis.swarm.dynamics import swarm_summary

_COUNTS = ["unreadable", "capped", "mutations", "retried"]
_COUNTS += ["messages_cut", "notes_cut", "notes_unreadable", "deliberations_unreadable"]


def _measure_swarm(run: RunTables, burn_in: int = 0) -> Trial:
    series = run.model_vars
    played = series[series["step"] > 0]
    payoff = played.loc[played["step"] > burn_in, "mean_payoff"].mean()
    measures = swarm_summary(series, burn_in) | {"mean_payoff": float(payoff)}
    checks = {name: int(played[name].sum()) for name in played.columns.intersection(_COUNTS)}
    return Trial(run, measures, dict(checks), int(series["step"].max()), burn_in=burn_in)


def _limits(config: Mapping[str, Any]) -> Ranges:
    agents, steps, payoffs = config["n_agents"], config["steps"], config["payoffs"].values()
    widest = math.sqrt(0.5)  # the largest sample standard deviation of values between 0 and 1
    return {
        "cooperation_volatility": (0, widest),
        "mean_neighbors": (0, agents - 1),
        "neighbors_volatility": (0, (agents - 1) * widest),
        "mean_payoff": (min(0, *payoffs) * (agents - 1), max(0, *payoffs) * (agents - 1)),
        "distance_moved": (0, steps * config["max_speed"]),
        "strategy_switches": (0, max(steps - 1, 0)),
        **dict.fromkeys(["clusters", "cooperative_clusters"], (0, agents // 2)),
        "mean_size": (2, agents),
        "largest": (0, agents),
    }


SWARM_MEASURES = Measures(
    labels={
        "cooperation_rate": "Cooperation rate",
        "cooperation_volatility": "Volatility of cooperation",
        "mean_neighbors": "Mean neighbours",
        "neighbors_volatility": "Volatility of neighbours",
        "mean_payoff": "Mean payoff per step",
    },
    of_run=_measure_swarm,
    after_burn_in=_measure_swarm,
    ranges=dict.fromkeys(["cooperation_rate", "alone"], SHARE),
    limits=_limits,
    failures={"unreadable": "unreadable_replies", "capped": "capped_moves"},
    failure_words={"capped": "shortened to max_speed"},
)
