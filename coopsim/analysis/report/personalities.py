"""Results by personality, and the correlations of traits with behaviour, for either model."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from coopsim.analysis.dyadic.figures import REGIONS, matrices_figure
from coopsim.analysis.dyadic.matrices import game_rates, pool_rates, to_matrix
from coopsim.analysis.dyadic.phenotypes import nearest_phenotype
from coopsim.analysis.report.charts import grids_figure
from coopsim.analysis.report.conditions import DECIDERS, Condition, Trial, detail_note, in_detail
from coopsim.analysis.report.page import Content, Figure, Table, listing
from coopsim.analysis.statistics.intervals import mean_of_measure
from coopsim.analysis.statistics.traits import (
    agent_traits,
    average_correlations,
    dyadic_behavior,
    swarm_behavior,
    trait_correlations,
)
from coopsim.analysis.swarm import paper
from coopsim.analysis.swarm.sections.dynamics import paper_setting

_SWARM_COLUMNS = ["step", "agent_id", "strategy", "neighbors", "move_distance", "score"]
_MAX_MATRICES = 12


def personalities(conditions: Sequence[Condition]) -> Iterator[Content]:
    """Reads each trial once, for both the breakdown and the correlations."""
    conditions = [condition for condition in conditions if condition.first.last_step]
    if not conditions:
        return
    yield from detail_note(conditions)
    model = conditions[0].config["model"]
    rows, correlations, matrices, payoffs = [], [], {}, {}
    for condition, trials in in_detail(conditions):
        groups, each, rates = [], [], dict[str, list[pd.DataFrame]]()
        for trial in trials:
            agents, behaviour = _read(trial)
            groups.append(_by_personality(agents, behaviour))
            each.append(trait_correlations(agent_traits(agents), behaviour))
            for name, own in (
                agents.groupby("personality", observed=True) if model == "dyadic" else ()
            ):
                rates.setdefault(name, []).append(game_rates(own))
        for (name, decider), own in pd.concat(groups).groupby(level=[0, 1], observed=True):
            row: dict[str, Any] = {"condition": condition.name, "personality": name}
            row |= {"decided_by": DECIDERS[decider], "agents": int(own["agents"].max())}
            for measure in behaviour.columns:
                row |= mean_of_measure(measure, own[measure])
            if name in rates:
                matrix = to_matrix(pool_rates(rates[name])["cooperation"])
                R, P = (condition.config["payoffs"][payoff] for payoff in "RP")
                if matrix.notna().any(axis=None):
                    row["nearest_phenotype"] = nearest_phenotype(matrix, R, P)[0]
                if len(rates) > 1:
                    label = name if len(conditions) == 1 else f"{name}, in {condition.name}"
                    matrices[label], payoffs[label] = matrix, (R, P)
            rows.append(row)
        if len(each[0]):
            correlations.append((condition, average_correlations(each)))
    caption = "Means over each personality's agents, with 95% intervals over trials if several."
    yield Table(
        f"{model}-personalities", caption, pd.DataFrame(rows), {"mean_neighbors": "neighbours"}
    )
    if len(matrices) > _MAX_MATRICES:
        yield f"Matrices by personality are drawn for up to {_MAX_MATRICES}; see each run's report."
    elif matrices:
        caption = f"Cooperation by personality. Grey games were never dealt to it. {REGIONS}"
        draw = partial(matrices_figure, matrices, payoffs, columns=3 if len(matrices) < 7 else 4)
        yield Figure("personality-matrices", caption, draw)
    yield from _traits(model, correlations)


def _read(trial: Trial) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows that say who each agent is, and a row of behaviour for each."""
    if trial.run.config["model"] == "dyadic":
        decisions = trial.run.read_agents()
        return decisions, dyadic_behavior(decisions)
    return trial.run.read_agents(steps=[1]), swarm_behavior(trial.run.read_agents(_SWARM_COLUMNS))


def _by_personality(agents: pd.DataFrame, behaviour: pd.DataFrame) -> pd.DataFrame:
    who = agents.drop_duplicates("agent_id").set_index("agent_id")
    groups = behaviour.groupby([who["personality"], who["decided_by"]], observed=True)
    return groups.mean().assign(agents=groups.size())


def _traits(model: str, found: Sequence[tuple[Condition, pd.DataFrame]]) -> Iterator[Content]:
    varied = [(condition, table) for condition, table in found if table["trials"].any()]
    if not varied:
        yield "No trait correlations: no trait and behaviour both vary between agents."
        return
    if by_rules := [
        condition.name for condition, _ in varied if set(condition.deciders) == {"rules"}
    ]:
        yield (
            "Rules never read traits. Where they decide, a correlation is chance, or a difference "
            f"between personalities: {listing(by_rules)}."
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
        quoted = (
            paper.TRAITS.get(paper_setting(condition) or ("", 0), {})
            if model == "swarm" and condition.prompted
            else {}
        )
        for row in tables[-1].to_dict("records"):
            if (row["trait"], row["behaviour"]) in quoted:
                beside.append(row | {"paper": quoted[row["trait"], row["behaviour"]]})
    caption = (
        "Pearson's r of traits with behaviour over a trial's agents, averaged over trials. "
        "A dash: no trial had p < 0.05. That is a low bar, which chance passes in 40% of cells "
        "with ten trials; the table counts the trials. n/a: one of the two does not vary."
    )
    grids = {name: grid for name, grid in grids.items() if name not in by_rules[1:]}
    draw = partial(grids_figure, grids, correlations="Mean Pearson r", marks=marks)
    yield Figure(f"{model}-traits", caption, draw)
    yield Table(f"{model}-traits", "With intervals over trials:", pd.concat(tables), shown=False)
    if beside:
        caption = f"Beside the correlations that Hishiki et al. quote for {paper.MODEL}."
        yield Table("traits-beside-paper", caption, pd.DataFrame(beside), {"paper": "paper's r"})
