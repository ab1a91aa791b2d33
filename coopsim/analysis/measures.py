"""One run as a few numbers: the columns of summary.csv, and what a sweep's figures plot."""

import math

import pandas as pd

from coopsim.analysis.dyadic.comparison import compare
from coopsim.analysis.dyadic.diagnostics import decision_checks
from coopsim.analysis.dyadic.matrices import PAPER_P, PAPER_R, game_rates, matrix_mean, to_matrix
from coopsim.analysis.dyadic.nash import nash_matrix
from coopsim.analysis.report.conditions import RunTables, Trial
from coopsim.analysis.swarm.dynamics import swarm_summary

# model: {measure: its label}
MEASURES = {
    "swarm": {
        "cooperation_rate": "Cooperation rate",
        "cooperation_volatility": "Volatility of cooperation",
        "mean_neighbors": "Mean neighbours",
        "neighbors_volatility": "Volatility of neighbours",
        "mean_payoff": "Mean payoff a step",
    },
    "dyadic": {
        "cooperation_rate": "Cooperation rate",
        "mean_payoff": "Mean payoff",
        "r_human": "r with humans",
        "msd_human": "MSD from humans",
        "r_nash": "r with Nash",
        "msd_nash": "MSD from Nash",
    },
}
_DECISION_COLUMNS = [
    *("step", "S", "T", "cooperate_label", "cooperated", "p_cooperate", "letter_mass"),
    *("payoff", "bypassed", "decided_by", "status"),
]


def measure_run(run: RunTables, human: pd.DataFrame | None) -> Trial:
    return _measure_swarm(run) if run.config["model"] == "swarm" else _measure_dyadic(run, human)


def _measure_swarm(run: RunTables) -> Trial:
    series = run.model_vars
    played = series[series["step"] > 0]
    measures = swarm_summary(series) | {"mean_payoff": float(played["mean_payoff"].mean())}
    checks = {name: int(played[name].sum()) for name in ("unreadable", "capped", "mutations")}
    return Trial(run, measures, dict(checks), int(series["step"].max()))


def _measure_dyadic(run: RunTables, human: pd.DataFrame | None) -> Trial:
    decisions = run.read_agents(_DECISION_COLUMNS)
    rates = game_rates(decisions, balanced=run.config["labels"] == "balanced")
    matrix, payoffs = to_matrix(rates["cooperation"]), run.config["payoffs"]
    measures = {
        "cooperation_rate": matrix_mean(matrix),
        "mean_payoff": float(decisions["payoff"].astype(float).mean()),
    }
    humans_played_these = (payoffs["R"], payoffs["P"]) == (PAPER_R, PAPER_P)
    references = {
        "human": human if humans_played_these else None,
        "nash": nash_matrix(matrix, payoffs["R"], payoffs["P"]),
    }
    for name, reference in references.items():
        fit = {} if reference is None else compare(matrix, reference)
        measures |= {f"{metric}_{name}": fit.get(metric, math.nan) for metric in ("r", "msd")}
    # Agents that follow rules never fail, and would dilute a language model's failures.
    prompted = decisions[decisions["decided_by"].isin(["llm", "scripted"])]
    checked = prompted if len(prompted) else decisions
    checks = decision_checks(checked) | {"decisions": len(checked)}
    return Trial(run, measures, checks, int(decisions["step"].max()), rates)
