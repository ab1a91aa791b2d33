"""Results by personality, and the correlations of traits with behaviour, for any model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from coopsim.analysis.report.charts import grids_figure
from coopsim.analysis.report.conditions import DECIDERS, Condition, Trial, detail_note, in_detail
from coopsim.analysis.report.page import Content, Figure, Table, among
from coopsim.analysis.statistics.traits import (
    agent_traits,
    correlations_over_trials,
)


class Breakdown:
    """What one model's agents did, by personality."""

    quoted_from = ""  # who reports the correlations of `quoted`

    def read(self, condition: Condition, trial: Trial) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Rows that say who each agent is, and a row of behaviour for each."""
        raise NotImplementedError

    def means(
        self, rows: pd.DataFrame, behaviour: pd.DataFrame, groups: Sequence[pd.Series]
    ) -> pd.DataFrame:
        """Of what `read` gave, for groups of agents, which are given by id."""
        return behaviour.groupby(list(groups), observed=True).mean()

    def caveat(self, conditions: Sequence[Condition]) -> str:
        """Sentences for the caption of those means, each starting with a space."""
        return ""

    def columns(self, condition: Condition, personality: str) -> dict[str, Any]:
        """More to say of a personality, once the condition's trials are read."""
        return {}

    def figures(self) -> Iterable[Content]:
        return ()

    def quoted(self, condition: Condition) -> Mapping[tuple[str, str], float]:
        """A paper's r for some traits and behaviours, if the condition has its settings."""
        return {}


def personalities(conditions: Sequence[Condition], breakdown: Breakdown) -> Iterator[Content]:
    """Reads each trial once, for both the breakdown and the correlations."""
    conditions = [condition for condition in conditions if condition.first.last_step]
    if not conditions:
        return
    yield from detail_note(conditions)
    kind, rows, correlations = conditions[0].kind, [], []
    for condition, trials in in_detail(conditions):
        groups, each = [], []
        for trial in trials:
            agents, behaviour = breakdown.read(condition, trial)
            groups.append(_by_personality(breakdown, agents, behaviour))
            each.append((agent_traits(agents), behaviour))
        for (name, decider), own in pd.concat(groups).groupby(level=[0, 1], observed=True):
            row: dict[str, Any] = {"condition": condition.name, "personality": name}
            row |= {"decided_by": DECIDERS[decider], "agents": int(own["agents"].max())}
            for measure in behaviour.columns:
                row |= condition.measures.mean(measure, own[measure])
            rows.append(row | breakdown.columns(condition, name))
        if len(each[0][0].columns):
            correlations.append((condition, correlations_over_trials(each)))
    caption = (
        "Means over each personality's agents, with 95% intervals where there are several trials."
    ) + breakdown.caveat(conditions)
    headers = {"mean_neighbors": "neighbours"}
    yield Table(f"{kind.name}-personalities", caption, pd.DataFrame(rows), headers)
    yield from breakdown.figures()
    yield from _traits(kind.name, correlations, breakdown)


def _by_personality(
    breakdown: Breakdown, agents: pd.DataFrame, behaviour: pd.DataFrame
) -> pd.DataFrame:
    who = agents.drop_duplicates("agent_id").set_index("agent_id")
    groups = [who["personality"], who["decided_by"]]
    sizes = behaviour.groupby(groups, observed=True).size()
    return breakdown.means(agents, behaviour, groups).assign(agents=sizes)


def _traits_caption(tables: Sequence[pd.DataFrame]) -> str:
    caption = "Pearson's r of traits with behaviour."
    if drawn := [table for table in tables if "people" not in table]:
        trials = max(table["trials"].max() for table in drawn)
        caption += (
            " It is taken over a trial's agents, and averaged over trials. A dash means that no "
            f"trial had p < 0.05. With {trials} trial{'s' if trials > 1 else ''}, chance alone "
            f"would put a number in {1 - 0.95**trials:.0%} of cells."
        )
    if len(drawn) < len(tables):
        caption += (
            " Where agents play participants, each person counts once, however many agents and "
            "trials they appear in, and a dash marks p ≥ 0.05."
        )
    return f"{caption} n/a means that the trait or the behaviour is the same for everyone."


def _traits(
    model: str, found: Sequence[tuple[Condition, pd.DataFrame]], breakdown: Breakdown
) -> Iterator[Content]:
    varied = [(condition, table) for condition, table in found if table["trials"].any()]
    if not varied:
        yield (
            "No trait correlations: they need agents who differ both in a trait and in their "
            "behaviour."
        )
        return
    if by_rules := [
        condition.name for condition, _ in varied if set(condition.deciders) == {"rules"}
    ]:
        yield (
            "Rules never read traits. Where rules decide, a correlation is therefore chance, or "
            "reflects a difference between personalities: "
            f"{among(by_rules, (c.name for c, _ in found))}."
            + (" The figure shows only the first of these." if by_rules[1:] else "")
        )
    grids, marks, tables, beside = {}, {}, [], []
    for condition, table in varied:
        named = table.assign(
            behaviour=table["behaviour"].str.replace("_", " ").str.replace("bors", "bours")
        )
        cells = named.pivot_table(
            ["r", "significant"], "trait", "behaviour", "first", dropna=False, sort=False
        )
        grids[condition.name] = cells["r"]
        chance = (cells["significant"] == 0) & cells["r"].notna()
        marks[condition.name] = chance.map(lambda dash: "–" if dash else None)
        tables.append(table.assign(condition=condition.name)[["condition", *table.columns]])
        quoted = breakdown.quoted(condition)
        for row in tables[-1].to_dict("records"):
            if (row["trait"], row["behaviour"]) in quoted:
                beside.append(row | {"paper": quoted[row["trait"], row["behaviour"]]})
    caption = _traits_caption([table for _, table in varied])
    grids = {name: grid for name, grid in grids.items() if name not in by_rules[1:]}
    draw = partial(grids_figure, grids, correlations="Mean Pearson r", marks=marks)
    yield Figure(f"{model}-traits", caption, draw)
    yield Table(
        f"{model}-traits",
        "The same correlations, with 95% intervals:",
        pd.concat(tables),
        shown=False,
    )
    if beside:
        caption = f"Beside the correlations of {breakdown.quoted_from}."
        yield Table("traits-beside-paper", caption, pd.DataFrame(beside), {"paper": "paper's r"})
