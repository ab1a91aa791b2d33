"""A swarm run as a few numbers."""

from coopsim.analysis.report.conditions import RunTables, Trial
from coopsim.analysis.report.measures import NOT_NEGATIVE, SHARE, Measures
from coopsim.analysis.swarm.dynamics import swarm_summary


def _measure_swarm(run: RunTables) -> Trial:
    series = run.model_vars
    played = series[series["step"] > 0]
    measures = swarm_summary(series) | {"mean_payoff": float(played["mean_payoff"].mean())}
    checks = {name: int(played[name].sum()) for name in ("unreadable", "capped", "mutations")}
    return Trial(run, measures, dict(checks), int(series["step"].max()))


SWARM_MEASURES = Measures(
    labels={
        "cooperation_rate": "Cooperation rate",
        "cooperation_volatility": "Volatility of cooperation",
        "mean_neighbors": "Mean neighbours",
        "neighbors_volatility": "Volatility of neighbours",
        "mean_payoff": "Mean payoff a step",
    },
    of_run=_measure_swarm,
    ranges={
        **dict.fromkeys(["cooperation_rate", "alone"], SHARE),
        **dict.fromkeys(["cooperation_volatility", "neighbors_volatility"], NOT_NEGATIVE),
        **dict.fromkeys(["mean_neighbors", "distance_moved", "strategy_switches"], NOT_NEGATIVE),
        **dict.fromkeys(["clusters", "cooperative_clusters", "mean_size", "largest"], NOT_NEGATIVE),
    },
    failures={"unreadable": "unreadable_replies", "capped": "capped_moves"},
)
