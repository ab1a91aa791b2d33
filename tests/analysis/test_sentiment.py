import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from coopsim.analysis import SentimentScorer, memory_sentences, trial_sentiment
from coopsim.analysis.swarm import sentiment_model
from coopsim.analysis.swarm.sentiment import TrialSentiment, pool_sentiment
from tests.needs import need_module


def by_number(sentences):
    return np.array([float(sentence.split()[-1]) for sentence in sentences])


@pytest.mark.parametrize(
    ("reasoning", "expected"),
    [
        (
            "I am kind. In the PAST it paid 0.5 a game! So I stay.",
            ["In the PAST it paid 0.5 a game!"],
        ),
        ("Previously a lasting pasta, in memories.", []),
        (
            "Some, e.g. agent 3, left before.\nLast time too",
            ["Some, e.g. agent 3, left before.", "Last time too"],
        ),
        ('It said "go." I remember.', ["I remember."]),
    ],
)
def test_memory_sentences(reasoning, expected):
    assert memory_sentences(reasoning) == expected


def test_every_occurrence_counts_and_early_ends_at_step_30():
    agents = pd.DataFrame(
        {
            "step": [1, 30, 31, 31, 2, 3],
            "reasoning": ["past 1", "past 1", "past -1", "now 9", "past 9", None],
            "status": ["ok", "ok", "ok", "ok", "unreadable", "ok"],
        }
    )
    found = trial_sentiment(agents, by_number)
    assert found["full"] == approx((3, 3, 1 / 3, 0))
    assert found["early"] == (2, 2, 1, 0)


def test_a_samples_margin_covers_the_true_mean_95_times_in_100():
    values = np.repeat(np.random.default_rng(0).uniform(-1, 1, 150), [1, 1, 7] * 50)
    agents = pd.DataFrame({"step": 40, "reasoning": [f"past {value}" for value in values]})
    samples = [trial_sentiment(agents, by_number, sample=100, seed=s)["full"] for s in range(200)]
    pooled = [pool_sentiment([sample]) for sample in samples]
    covered = [abs(p["sentiment"] - values.mean()) < p["sampling_margin"] for p in pooled]
    assert np.mean(covered) == approx(0.95, abs=0.04)
    assert samples[7] == trial_sentiment(agents, by_number, sample=100, seed=7)["full"]


def test_trials_pool_by_their_sentences():
    unequal = [
        TrialSentiment(3, 3, 1, 0),
        TrialSentiment(1, 1, -1, 0),
        TrialSentiment(0, 0, np.nan, 0),
    ]
    assert pool_sentiment(unequal)["sentiment"] == 0.5
    equal = pool_sentiment([TrialSentiment(5, 5, mean, 0) for mean in (0.1, 0.4, 0.2)])
    expected = stats.ttest_1samp([0.1, 0.4, 0.2], 0).confidence_interval()
    assert (equal["sentiment_low"], equal["sentiment_high"]) == approx(tuple(expected))


def test_each_sentence_is_scored_once_and_kept(tmp_path, monkeypatch):
    asked = []

    class Counting:
        def score(self, sentences):
            asked.extend(sentences)
            return by_number(sentences)

    monkeypatch.setattr(sentiment_model, "DistilBert", Counting)
    for sentences in (["a 1", "b 2", "a 1"], ["b 2", "c 3"]):
        scorer = SentimentScorer(tmp_path / "scores.sqlite")
        assert scorer(sentences).tolist() == by_number(sentences).tolist()
        scorer.close()
    assert asked == ["a 1", "b 2", "c 3"]


@pytest.mark.torch
def test_scores_are_the_pipelines():
    need_module("transformers")
    from transformers import pipeline

    sentences = [
        "Before.",
        "It was as it was last time.",
        "",
        "He cheated me before. " * 110,
        "Agent 7 has a history.",
    ]
    classify = pipeline("text-classification", sentiment_model.MODEL, device="cpu", top_k=None)
    odds = [{x["label"]: x["score"] for x in each} for each in classify(sentences, truncation=True)]
    expected = [each["POSITIVE"] - each["NEGATIVE"] for each in odds]
    assert sentiment_model.DistilBert().score(sentences).tolist() == approx(expected, abs=1e-4)
