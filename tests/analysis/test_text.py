import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from coopsim.analysis import change_points, distinctive_words
from coopsim.analysis.text.words import TermTable, terms_of


def within_chance(alarms, tries):
    """No more alarms than a true rate of 5% gives in 199 of 200 simulations."""
    return alarms <= stats.binom.ppf(0.995, tries, 0.05)


def wandering(rng, steps, persistence):
    level = np.zeros(steps)
    level[0] = rng.normal()
    for step in range(1, steps):
        level[step] = persistence * level[step - 1] + rng.normal() * (1 - persistence**2) ** 0.5
    return level


STEADY = {
    "coins": lambda rng: rng.binomial(20, 0.5, 40) / 20,
    "rare defection": lambda rng: rng.binomial(10, 0.97, 40) / 10,
    "moods": lambda rng: rng.binomial(20, np.clip(0.5 + 0.15 * wandering(rng, 40, 0.9), 0, 1)) / 20,
    "random walk": lambda rng: 0.5 + rng.normal(0, 0.03, 40).cumsum(),
}


@pytest.mark.parametrize("kind", STEADY)
def test_a_series_that_only_wanders_seldom_has_a_change_point(kind):
    rng = np.random.default_rng(1)
    assert within_chance(sum(len(change_points(STEADY[kind](rng))) > 0 for _ in range(100)), 100)


@pytest.mark.parametrize(
    ("levels", "lengths"),
    [([0.8, 0.2], [36, 24]), ([0.9, 0.1, 0.9], [20, 15, 25]), ([0.85, 0.1], [496, 4])],
)
def test_planted_changes_are_found_at_their_step(levels, lengths):
    found = change_points(np.random.default_rng(1).binomial(50, np.repeat(levels, lengths)) / 50)
    assert found["position"].tolist() == np.cumsum(lengths)[:-1].tolist()
    assert found["before"].tolist() == pytest.approx(levels[:-1], abs=0.05)
    assert found["after"].tolist() == pytest.approx(levels[1:], abs=0.05)


def test_flat_short_noiseless_and_gappy_series():
    for nothing in ([], [1] * 30, [1, 1, 0, 0], [np.nan] * 20, [0.5] * 10 + [0.55] * 10):
        assert change_points(nothing).empty
    assert change_points([np.nan, *[1] * 9, np.nan, *[0] * 9])["position"].tolist() == [11]


def test_terms_stay_within_a_clause():
    assert terms_of("The game won’t end; I defect 3 times.") == {
        *("game", "won't", "end", "game won't", "won't end", "game won't end", "defect", "times")
    }
    assert "裏 切" in terms_of("裏切る")


def test_shares_are_of_texts_and_a_phrase_is_listed_once():
    texts = ["we stay, fine"] * 6 + ["fine, game will end soon"] * 3 + ["fine"]
    table = pd.DataFrame({"reasoning": texts, "strategy": list("CCCCCDDDDD")})
    words = distinctive_words(table, "strategy").set_index("group")
    assert words.loc["D", :"difference"].tolist() == [
        "game will end soon",
        0.6,
        0,
        pytest.approx(0.6),
    ]
    assert words.loc["C", :"share_elsewhere"].tolist() == ["we stay", 1, 0.2]


def test_a_word_of_one_condition_is_not_taken_for_its_defectors():
    texts = ["history"] * 10 + ["fresh"] * 10
    defected, condition = [1] * 8 + [0] * 2 + [1] * 2 + [0] * 8, [0] * 10 + [1] * 10
    assert len(TermTable(texts).setting_apart(defected)) == 1
    assert TermTable(texts).setting_apart(defected, within=condition).empty


@pytest.mark.parametrize(("agents", "share", "mixing"), [(12, 0.5, 0.1), (50, 0.1, 50)])
def test_agents_own_habits_of_speech_are_seldom_significant(agents, share, mixing):
    """Each agent has its favourite words and its own rate of defection, with no link between."""
    rng, agent, alarms = np.random.default_rng(1), np.repeat(np.arange(agents), 10), 0
    vocabulary = TermTable.__new__(TermTable)
    vocabulary.terms = [f"w{place}" for place in range(60)]
    for _ in range(100):
        odds = rng.normal(-2, 1.3, 60) + rng.normal(0, 1.2, (agents, 60))
        vocabulary.held = sparse.csc_array(
            (rng.logistic(size=(len(agent), 60)) < odds[agent]) * 1.0
        )
        defects = (
            rng.random(len(agent)) < rng.beta(share * mixing, (1 - share) * mixing, agents)[agent]
        )
        sides = (vocabulary.setting_apart(side, unit=agent, top=1) for side in (defects, ~defects))
        alarms += any((terms["p"] <= 0.05).any() for terms in sides)
    assert within_chance(alarms, 100)


def test_five_units_give_no_p_and_eight_can():
    for trials, tested in ((5, False), (8, True)):
        rows = [(t, c, word) for t in range(trials) for c, word in (("a", "calm"), ("b", "wary"))]
        table = pd.DataFrame(rows * 5, columns=["trial", "condition", "reasoning"])
        p = distinctive_words(table, "condition", unit="trial")["p"]
        # Of the 2⁸ patterns of signs, two are as extreme.
        assert p.tolist() == pytest.approx([2 / 256] * 2, abs=0.008) if tested else p.isna().all()
