"""What failed for each of several language models, which a mean over all of them would hide."""

from collections.abc import Iterator, Sequence

import pandas as pd

from coopsim.analysis.report.by_model import mixed_conditions, model_of_each_agent
from coopsim.analysis.report.conditions import DECIDERS, Condition, Trial
from coopsim.analysis.report.page import Caution, Content, Table, listing

LOW_LETTER_MASS = 0.5  # below it, a model meant to say something other than the two answers
_HEADERS = {"unread": "unreadable or unresolved", "letter_mass": "probability on the two answers"}


def model_checks(conditions: Sequence[Condition]) -> Iterator[Content]:
    tables = {
        condition.name: pd.concat(map(_of_trial, condition.trials.values())).groupby("model").mean()
        for condition in mixed_conditions(conditions)
    }
    if not tables:
        return
    table = pd.concat(tables, names=["condition"]).reset_index()
    table = table[~table["model"].isin(DECIDERS.values())]
    names = table["model"] + (" in " + table["condition"] if len(conditions) > 1 else "")
    unread, mass = table["unread"], table["letter_mass"]
    concerns = {
        "Some of a model's decisions could not be read, which may bias its results": (
            unread[unread > 0.01]
        ),
        "The two answers held under half of a model's probability, so it meant to say something "
        "else, and its cooperation means little": mass[mass < LOW_LETTER_MASS],
    }
    for concern, shares in concerns.items():
        if len(shares):
            found = (f"{names[row]} ({share:.0%})" for row, share in shares.items())
            yield Caution(f"{concern}: {listing(found)}.")
    yield Table(
        f"{conditions[0].kind.name}-model-diagnostics",
        "Shares for each model, as means over the trials.",
        table.dropna(axis=1, how="all"),
        _HEADERS,
    )


def _of_trial(trial: Trial) -> pd.DataFrame:
    exact = ["letter_mass"] * trial.run.config.get("exact", False)
    rows = trial.run.read_agents(["step", "agent_id", "status", *exact]).query("step > 0")
    shares = rows.reindex(columns=["letter_mass"]).astype(float)
    shares.insert(0, "unread", rows["status"].isin(["unreadable", "unresolved"]))
    return shares.groupby(rows["agent_id"].map(model_of_each_agent(trial)).rename("model")).mean()
