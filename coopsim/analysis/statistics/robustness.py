"""Whether a study's effects outlast changes to its prompt, and how much those changes matter.

Each function takes a row for each run, or for each part of one, with a `variant` column.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from coopsim.analysis.statistics.effects import effects, holm
from coopsim.analysis.statistics.intervals import SIGNIFICANCE
from coopsim.configs.controls import ORIGINAL, VARIANT

HOLDS, REVERSES, CHANGES = "holds in every variant", "reverses", "depends on the variant"
UNPROVEN, ABSENT, UNTESTED = "not shown in every variant", "not clear in any variant", "not tested"
SOURCES = ("conditions", "variants", "interaction", "noise")
_ESTIMATE = ["estimate", "low", "high", "p", "n"]


def effects_by_variant(
    table: pd.DataFrame,
    measure: str,
    by: Sequence[str],
    pair: str = "trial",
    *,
    baseline: Mapping[str, Any] | None = None,
    within: tuple[float, float] | None = None,
) -> pd.DataFrame:
    """Each `term` in each `variant`. `p_change` tests whether it differs from the original's."""
    keys, parts = [*by, pair], []
    original = table.loc[table[VARIANT] == ORIGINAL, [*keys, measure]]
    # Every variant must have the original's terms, whichever of its runs are missing.
    terms = effects(original, measure, by, pair, baseline=baseline)[["term"]]
    for variant, own in table.groupby(VARIANT, sort=False):
        own = original[keys].merge(own[[*keys, measure]], how="left")
        change = own.assign(**{measure: own[measure].to_numpy() - original[measure].to_numpy()})
        found = effects(own, measure, by, pair, baseline=baseline, within=within)
        changed = effects(change, measure, by, pair, baseline=baseline).set_index("term")["p"]
        rows = terms.merge(found[["term", *_ESTIMATE, "span"]], how="left")
        rows["p_change"] = math.nan if variant == ORIGINAL else rows["term"].map(changed)
        parts.append(rows.assign(**{VARIANT: variant}))
    return pd.concat(parts, ignore_index=True)


def verdicts(by_variant: pd.DataFrame) -> pd.DataFrame:
    """A row for each term: its `verdict`, and its `lowest` and `highest` estimate.

    To hold, an effect needs one sign throughout, and its largest p counts (an intersection-union
    test). That needs no correction for the variants, only Holm's for the terms. A claim about any
    one variant is corrected for all the terms and variants.
    """
    rows = by_variant.assign(
        clear=holm(by_variant["p"]) < SIGNIFICANCE,
        changed=holm(by_variant["p_change"]) < SIGNIFICANCE,
    )
    terms = rows.groupby("term", sort=False)
    found = terms["estimate"].agg(lowest="min", highest="max")
    one_sign = found["lowest"] * found["highest"] > 0
    largest = terms["p"].max().where(one_sign & (terms["p"].count() == terms.size()), 1.0)
    found["p_holm"] = holm(largest)
    found["verdict"] = [
        HOLDS if p < SIGNIFICANCE else _short_of_holding(own)
        for p, (_, own) in zip(found["p_holm"], terms, strict=True)
    ]
    found["size_differs"] = terms["changed"].any()
    # What was never tested has no p of 1, and no evidence that its sizes agree.
    for name in ("p_holm", "size_differs"):
        found[name] = found[name].where(terms["p"].count() > 0)
    return found.reset_index()


def _short_of_holding(rows: pd.DataFrame) -> str:
    if not rows["p"].count():
        return UNTESTED
    if np.sign(rows.loc[rows["clear"], "estimate"]).nunique() > 1:
        return REVERSES
    if rows["changed"].any():
        return CHANGES
    return UNPROVEN if rows["clear"].any() else ABSENT


def shifts(table: pd.DataFrame, measure: str, by: Sequence[str], pair: str) -> pd.DataFrame:
    """How far each variant moves the measure from the original, over all conditions."""
    rows = effects(table, measure, [VARIANT, *by], pair, baseline={VARIANT: ORIGINAL})
    names = {f"{VARIANT}={name} vs {ORIGINAL}": name for name in table[VARIANT].unique()}
    rows = rows[rows["term"].isin(names)].reset_index(drop=True)
    return rows[_ESTIMATE].assign(p_holm=holm(rows["p"]), **{VARIANT: rows["term"].map(names)})


def variance_shares(
    table: pd.DataFrame, measure: str, by: Sequence[str], pair: str = "trial"
) -> dict[str, float]:
    """The measure's variance by source, from the pairs that have every run. Empty under two.

    Noise makes means differ even where nothing matters, so each source is corrected for its own,
    as omega squared is. That needs independent pairs, and nothing of the runs within one.
    """
    condition = table.groupby(list(by), sort=False, dropna=False).ngroup() if by else 0
    cells = table.assign(_condition=condition).pivot_table(
        measure, pair, ["_condition", VARIANT], dropna=False
    )
    values = cells.dropna().to_numpy().reshape(-1, *cells.columns.levshape)
    if len(values) < 2:
        return {}
    centred = values - values.mean(axis=(1, 2), keepdims=True)
    conditions, variants = (centred.mean(axis=axis, keepdims=True) for axis in (2, 1))
    variances = [
        max(0.0, np.mean(part.mean(axis=0) ** 2 - part.var(axis=0, ddof=1) / len(values)))
        for part in (conditions, variants, centred - conditions - variants)
    ]
    variances.append(values.var(axis=0, ddof=1).mean())
    if (total := sum(variances)) < 1e-20:
        return {}
    return {source: float(each / total) for source, each in zip(SOURCES, variances, strict=True)}
