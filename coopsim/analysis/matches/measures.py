"""A run of matches as a few numbers."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from coopsim.analysis.matches.choice_models import game_payoffs
from coopsim.analysis.matches.games import games_table, played_rates
from coopsim.analysis.matches.rounds import played_cooperation
from coopsim.analysis.report.conditions import RunTables, Trial
from coopsim.analysis.report.measures import CORRELATION, SHARE, Measures, Parts, Ranges
from coopsim.analysis.statistics.intervals import pearson

_COLUMNS = ["step", "round", "game", "side", "strategy", "other_strategy", "payoff", "decided_by"]
_COLUMNS += ["cooperate_label", "cooperation_first", "attempts", "chosen_strategy"]


def is_prompted(decisions: pd.DataFrame) -> pd.Series:
    return decisions["decided_by"].isin(["llm", "scripted"])


def _measure_matches(run: RunTables, burn_in: int = 0) -> Trial:
    exact = ["p_cooperate", "letter_mass"] * run.config["exact"]
    every = run.read_agents(_COLUMNS + exact)
    rows, prompted = every[every["round"] > burn_in], every[is_prompted(every)]
    rates, paid = played_cooperation(rows), rows.dropna(subset="payoff")
    games = games_table(run.config)
    played = played_rates(prompted if len(prompted) else every, games, games)
    measures = {
        "cooperation_rate": float(rates.mean()),
        "mutual_cooperation": float(
            ((paid["strategy"] == "C") & (paid["other_strategy"] == "C")).mean()
        ),
        "mean_payoff": float(paid["payoff"].mean()),
        "r_people": pearson(played, games["cooperation"])[0],
    }
    checks = {
        "decisions": len(prompted),
        "unresolved": int(every["strategy"].isna().sum()),
        "retried": int((prompted["attempts"] - 1).sum()),
        "messages_cut": int(run.model_vars.get("messages_cut", pd.Series([0])).sum()),
        "letter_mass": float(prompted["letter_mass"].mean()) if exact else math.nan,
    }
    by_game = rates.groupby(rows["game"], observed=True).mean()
    return Trial(run, measures, checks, int(run.model_vars["step"].max()), by_game, burn_in)


def _limits(config: Mapping[str, Any]) -> Ranges:
    payoffs = game_payoffs(games_table(config))
    return {"mean_payoff": (payoffs.min(), payoffs.max())}


MATCH_MEASURES = Measures(
    labels={
        "cooperation_rate": "Cooperation rate",
        "mutual_cooperation": "Share of mutual cooperation",
        "mean_payoff": "Mean payoff per round",
        "r_people": "r with people",
    },
    of_run=_measure_matches,
    after_burn_in=_measure_matches,
    ranges={"cooperation_rate": SHARE, "mutual_cooperation": SHARE, "r_people": CORRELATION},
    limits=_limits,
    parts=Parts("game", lambda trial: trial.detail),
    failures={"unresolved": "unresolved_decisions"},
)
