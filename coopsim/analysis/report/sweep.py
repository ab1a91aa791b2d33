"""Each measure against each swept key, with intervals over trials."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from coopsim.analysis.report.charts import grids_figure, is_numeric, lines_figure
from coopsim.analysis.report.conditions import Condition, parameter_label
from coopsim.analysis.report.measures import Measures
from coopsim.analysis.report.page import Content, Figure, NotApplicable, Table, listing

MAX_SERIES = 8


def sweep(conditions: Sequence[Condition]) -> Iterator[Content]:
    """`conditions` are all those of one sweep, with or without finished trials."""
    levels: dict[str, list[Any]] = {}
    for key in dict.fromkeys(key for condition in conditions for key in condition.parameters):
        if len(values := list(dict.fromkeys(c.parameters.get(key) for c in conditions))) > 1:
            levels[key] = values
    runs = pd.DataFrame(
        {key: c.parameters.get(key) for key in levels} | {"trial": number} | trial.measures
        for c in conditions
        for number, trial in c.trials.items()
    )
    if runs.empty:
        return
    kind = conditions[0].kind
    labels = {name: text for name, text in kind.measures.labels.items() if runs[name].notna().any()}
    measures = replace(kind.measures, labels=labels)
    if not kind.chapter.has_table_of_means:
        rows = [
            {"condition": c.name, "trials": len(c.trials), **c.over_trials(list(labels))}
            for c in conditions
            if c.trials
        ]
        caption = (
            "Each trial's measures, averaged, with 95% intervals over trials if several. Single "
            "trials are noisier than the pooled results below, so they tend to fit less well."
        )
        yield Table("sweep", caption, pd.DataFrame(rows), labels)
    swept = [key for key in levels if key != "condition"] or list(levels)
    figures = [_lines(runs, key, levels, measures) for key in swept if labels]
    if len(levels) > 1 and labels:
        figures.append(_heatmaps(runs, [*swept, "condition"][:2], levels, measures))
    deciders = listing(condition.decided_by for condition in conditions if condition.trials)
    for figure in figures:
        yield replace(figure, caption=f"{figure.caption} Decided by: {deciders}.")


def over_trials(
    runs: pd.DataFrame, keys: Sequence[str], levels: dict[str, list[Any]], measures: Measures
) -> pd.DataFrame:
    """Means with intervals for each value of `keys`.

    Other keys are averaged within a trial first, as its runs share a seed. A trial that lacks
    one of their values is left out, because it would tilt the average.
    """
    needed = math.prod(len(values) for key, values in levels.items() if key not in keys)
    groups = runs.groupby([*keys, "trial"], sort=False, dropna=False)[list(measures.labels)]
    trials = groups.mean().where(groups.count() == needed).reset_index()
    rows = []
    for values, own in trials.groupby(list(keys), sort=False, dropna=False):
        row = dict(zip(keys, values, strict=True))
        for name in measures.labels:
            row |= measures.mean(name, own[name])
        rows.append(row)
    if trials[list(measures.labels)].isna().all(axis=None):
        raise NotApplicable("no trial has finished for every value of the other keys.")
    return pd.DataFrame(rows)


def _lines(
    runs: pd.DataFrame, key: str, levels: dict[str, list[Any]], measures: Measures
) -> Figure:
    others = [other for other in levels if other != key]
    apart = math.prod(len(levels[other]) for other in others) <= MAX_SERIES
    rows = over_trials(runs, [key, *others] if apart else [key], levels, measures)
    rows["series"] = [
        parameter_label({other: row[other] for other in others if apart})
        for row in rows.to_dict("records")
    ]
    caption = f"Each measure against {key}, with 95% intervals over trials where there are several."
    draw = partial(
        lines_figure, rows, key, measures.labels, key, columns=3 if len(measures.labels) > 4 else 2
    )
    return Figure(f"sweep-{key}", caption + _averaged([] if apart else others), draw)


def _heatmaps(
    runs: pd.DataFrame, keys: list[str], levels: dict[str, list[Any]], measures: Measures
) -> Figure:
    across, down = keys
    cells = over_trials(runs, keys, levels, measures).set_index([down, across])
    order = {
        key: sorted(levels[key]) if is_numeric(pd.Series(levels[key])) else levels[key]
        for key in keys
    }
    everything = pd.MultiIndex.from_product([order[down][::-1], order[across]])
    grids = {
        label: pd.DataFrame(
            cells[name].reindex(everything).to_numpy().reshape(len(order[down]), -1),
            pd.Index(order[down][::-1], name=down),
            pd.Index(order[across], name=across),
        )
        for name, label in measures.labels.items()
    }
    caption = f"Means over trials by {across} and {down}. White cells have no value."
    others = [key for key in levels if key not in keys]
    return Figure("sweep-heatmap", caption + _averaged(others), partial(grids_figure, grids))


def _averaged(keys: Sequence[str]) -> str:
    return f" Averaged over {', '.join(keys)}, in the trials that have them all." if keys else ""
