import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from coopsim.analysis import effects, trials_needed
from coopsim.analysis.statistics.effects import holm
from coopsim.errors import InputError

BY = ["memory", "kind"]
SLOPE, CONTRAST, BOTH = "memory", "kind=kind vs plain", "memory x kind=kind vs plain"


def study(rng, trials=5, slope=-0.1, dampening=0.06, memories=(0, 1, 3)):
    """A trial's luck is shared by its runs, and one kind is three times as noisy."""
    cells = pd.MultiIndex.from_product([range(trials), memories, ["plain", "kind"]])
    runs = cells.to_frame(index=False, name=["trial", *BY])
    kind = runs.kind == "kind"
    luck = rng.normal(0, 0.2, trials)[runs.trial] + rng.normal(0, 0.02 + 0.04 * kind)
    return runs.assign(y=0.6 + (slope + dampening * kind) * runs.memory + luck)


@pytest.fixture
def runs():
    return study(np.random.default_rng(0))


def test_a_contrast_is_the_paired_t_test(runs):
    found = effects(runs, "y", BY).set_index("term").loc[CONTRAST]
    means = runs.pivot_table("y", "trial", "kind")
    expected, gaps = stats.ttest_rel(means["kind"], means["plain"]), means["kind"] - means["plain"]
    assert [found.estimate, found.low, found.high, found.p, found.effect_size] == approx(
        [gaps.mean(), *expected.confidence_interval(), expected.pvalue, gaps.mean() / gaps.std()]
    )


def test_slopes_and_their_interaction_are_those_of_least_squares(runs):
    found = effects(runs.sample(frac=1, random_state=1), "y", BY, baseline={"kind": "plain"})
    slopes = runs.groupby(["trial", "kind"]).apply(lambda c: np.polyfit(c.memory, c.y, 1)[0])
    found, slopes = found.set_index("term"), slopes.unstack()
    assert list(found.index) == [SLOPE, "memory=1 vs 0", "memory=3 vs 0", CONTRAST, BOTH]
    assert found.estimate[SLOPE] == approx(np.polyfit(runs.memory, runs.y, 1)[0])
    assert found.p[BOTH] == approx(stats.ttest_rel(slopes["kind"], slopes["plain"]).pvalue)


@pytest.mark.parametrize("pair", [None, "run"])
def test_runs_that_share_no_trial_get_welchs_test(runs, pair):
    runs = runs.iloc[:-3].assign(run=range(27))
    (found,) = effects(runs, "y", "kind", pair).itertuples()
    groups = (runs.y[runs.kind == kind] for kind in ("kind", "plain"))
    expected = stats.ttest_ind(*groups, equal_var=False)
    assert (found.low, found.high, found.p) == approx(
        (*expected.confidence_interval(), expected[1])
    )
    assert not found.paired


def test_a_missing_run_drops_its_trial_only_from_the_terms_that_need_it(runs):
    whole = effects(runs[runs.trial > 0], "y", BY).set_index("term")
    runs.loc[(runs.trial == 0) & (runs.memory == 3) & (runs.kind == "kind"), "y"] = np.nan
    found = effects(runs, "y", BY).set_index("term")
    assert found.n.tolist() == [4, 5, 4, 4, 4]
    assert found.estimate[BOTH] == approx(whole.estimate[BOTH])


def test_a_cell_that_never_ran_does_not_tilt_the_rest():
    cells = [(a, b, t, b * 10 + (a == "y")) for a in "xy" for b in (0, 1) for t in (1, 2)]
    runs = pd.DataFrame(cells[:-2], columns=["a", "b", "trial", "y"])
    assert effects(runs, "y", ["a", "b"]).estimate.tolist() == approx([1, 10, np.nan], nan_ok=True)


def test_one_trial_gives_no_test_and_no_spread_gives_the_sign_test(runs):
    one = effects(runs[runs.trial == 0], "y", BY)
    assert one.estimate.notna().all()
    assert one[["low", "high", "p", "p_holm"]].isna().all(axis=None)
    fixed = effects(runs.assign(y=0.1 * runs.memory), "y", BY).set_index("term")
    assert fixed.p[[SLOPE, CONTRAST]].tolist() == [stats.binomtest(5, 5).pvalue, 1]


def test_an_interval_stays_within_what_the_measure_allows():
    runs = pd.DataFrame({"on": [False, True] * 2, "trial": [1, 1, 2, 2], "y": [0, 1, 0.4, 0.6]})
    (found,) = effects(runs, "y", "on", within=(0, 1)).itertuples()
    assert (found.term, found.low, found.high) == ("on=True vs False", -1, 1)


def test_holm():
    assert holm([0.01, 0.04, np.nan, 0.03, 0.005]) == approx(
        [0.03, 0.06, np.nan, 0.06, 0.02], nan_ok=True
    )


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"measure": "z"}, "no column z"),
        ({"measure": "kind"}, "holds text"),
        ({"by": []}, "one or more factors"),
        ({"by": ["trial"]}, "pairs the runs"),
        ({"baseline": {"kind": "cruel"}}, "its values are plain, kind"),
    ],
)
def test_bad_input_gets_one_line(runs, arguments, said):
    with pytest.raises(InputError, match=said):
        effects(runs, **{"measure": "y", "by": BY} | arguments)


def test_intervals_cover_and_the_correction_holds():
    rng, truth = np.random.default_rng(1), np.array([-0.07, -0.07, -0.21, 0.08, 0.06])
    covered, any_finding = [], []
    for _ in range(400):
        runs = study(rng, trials=3)
        found = effects(runs, "y", BY)
        covered.append((found.low < truth) & (truth < found.high))
        nothing = runs.y - (-0.1 + 0.06 * (runs.kind == "kind")) * runs.memory
        any_finding.append(effects(runs.assign(y=nothing), "y", BY).p_holm.min() < 0.05)
    assert np.mean(covered, axis=0) == approx(0.95, abs=0.03)
    assert 0.02 < np.mean(any_finding) < 0.07


def test_trials_needed_are_cohens():
    """For 80% power at 0.05, a paired test needs 199, 34 and 15 pairs at d = 0.2, 0.5 and 0.8."""
    pilot = pd.DataFrame({"term": ["a"], "sd": 0.1, "span": 1.0, "n": 4, "p": 0.5})
    assert [trials_needed(pilot, d / 10).trials.item() for d in (0.2, 0.5, 0.8)] == [199, 34, 15]
    assert trials_needed(pilot.assign(sd=0.0), 0.1).trials.isna().all()


def test_the_planned_trials_have_the_stated_power():
    rng = np.random.default_rng(2)
    pilot = effects(study(rng, 3000, memories=(0, 3)), "y", BY)
    trials = trials_needed(pilot, 0.09).set_index("term").trials[BOTH]
    # Four runs enter the interaction, two with a spread of 0.02 and two with 0.06.
    gaps = rng.normal(0.09, np.sqrt(2 * 0.02**2 + 2 * 0.06**2), (trials, 5000))
    assert 0.8 < np.mean(stats.ttest_1samp(gaps, 0).pvalue < 0.05 / 3) < 0.87


def test_the_cautious_number_is_enough_after_four_pilots_in_five():
    spreads = np.random.default_rng(3).normal(0, 0.1, (600, 4)).std(axis=1, ddof=1)
    pilots = pd.DataFrame({"term": "a", "sd": spreads, "span": 1.0, "n": 4, "p": np.nan})
    assert (trials_needed(pilots, 0.02).trials_cautious >= 199).mean() == approx(0.8, abs=0.04)
