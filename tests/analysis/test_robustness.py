"""The statistics of controls, on simulated studies whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from coopsim.analysis.statistics import robustness

VARIANTS = ["original", "second", "third"]


def study(rng, effects, levels=(0, 0, 0), trials=6):
    """Two conditions. The runs of a trial share half of their variance of 2."""
    cells = pd.MultiIndex.from_product(
        [range(trials), VARIANTS, ["a", "b"]], names=["trial", "variant", "condition"]
    )
    means = np.array(levels)[:, None] + np.outer(effects, [-0.5, 0.5])
    values = means + rng.normal(size=(trials, 1, 1)) + rng.normal(size=(trials, 3, 2))
    return cells.to_frame(index=False).assign(y=values.ravel())


def verdict(table):
    rows = robustness.effects_by_variant(table, "y", ["condition"])
    return robustness.verdicts(rows)["verdict"].item()


@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        ((9, 9, 12), robustness.HOLDS),
        ((9, 9, -9), robustness.REVERSES),
        ((9, 9, 0), robustness.CHANGES),
        ((0, 0, 0), robustness.ABSENT),
    ],
)
def test_plain_cases(effects, expected):
    assert verdict(study(np.random.default_rng(1), effects)) == expected


def test_an_effect_cannot_hold_in_a_variant_without_runs():
    table = study(np.random.default_rng(1), (9, 9, 9))
    table.loc[table["variant"] == "third", "y"] = np.nan
    assert verdict(table) == robustness.UNPROVEN


def test_an_effect_that_one_variant_lacks_is_rarely_said_to_hold():
    rng = np.random.default_rng(2)
    # The worst case. It needs p < 0.05 and the right sign, so it should pass 2.5% of the time.
    held = [verdict(study(rng, (9, 9, 0))) == robustness.HOLDS for _ in range(60)]
    assert sum(held) <= 5


@pytest.mark.parametrize(
    ("effects", "levels", "variances"),
    [
        # Means 2 apart have a variance of 1; 0, 0 and 3 have 2; and (±1, ±1, ∓2) has 2.
        ((2, 2, 2), (0, 0, 3), (1, 2, 0, 2)),
        ((2, 2, -4), (0, 0, 0), (0, 0, 2, 2)),
        ((0, 0, 0), (0, 0, 0), (0, 0, 0, 2)),
    ],
)
def test_variance_shares_find_the_true_ones(effects, levels, variances):
    rng = np.random.default_rng(3)
    shares = pd.DataFrame(
        robustness.variance_shares(study(rng, effects, levels, trials=10), "y", ["condition"])
        for _ in range(40)
    )
    assert list(shares.mean()) == pytest.approx(np.divide(variances, sum(variances)), abs=0.04)


def test_one_trial_gives_no_verdict_and_no_p():
    rows = robustness.effects_by_variant(
        study(np.random.default_rng(0), (9, 9, 9), trials=1), "y", ["condition"]
    )
    [found] = robustness.verdicts(rows).itertuples()
    assert found.verdict == "not tested"
    assert pd.isna(found.p_holm) and pd.isna(found.size_differs)
