"""Sentiment of distinct sentences, against the transformers pipeline a sentence at a time."""

import itertools
import random
import time

import numpy as np

from coopsim.analysis.swarm.sentiment_model import MODEL, Classifier

ROUNDS, SENTENCES_A_ROUND = 3, 100


def reasonings(count: int) -> list[str]:
    """Distinct sentences of the length that agents write: 12 to 35 tokens."""
    parts = itertools.product(
        ["", "Given my high agreeableness, ", "Being anxious, ", "With my low openness in mind, "],
        [f"agent {number} " for number in range(1, 101)],
        ["defected in the last round", "has cooperated before", "has a history of exploiting me"],
        [".", ", so I will move away and defect.", ", so I will stay close and keep cooperating."],
    )
    return random.Random(0).sample(["".join(part) for part in parts], count)


def main() -> None:
    from transformers import pipeline

    classify, ours = pipeline("text-classification", model=MODEL, device="cpu"), Classifier()
    sentences = reasonings(ROUNDS * SENTENCES_A_ROUND)
    classify(sentences[0])  # the first call of each is slow
    ours.score(sentences[:8])
    baseline_seconds = our_seconds = difference = 0.0
    # Taking turns shares any other load on the machine between the two.
    for turn in range(ROUNDS):
        part = sentences[turn::ROUNDS]
        start = time.perf_counter()
        answers = [classify(sentence)[0] for sentence in part]
        middle = time.perf_counter()
        scores = ours.score(part)
        baseline_seconds += middle - start
        our_seconds += time.perf_counter() - middle
        expected = [(2 * a["score"] - 1) * (1 if a["label"] == "POSITIVE" else -1) for a in answers]
        difference = max(difference, float(np.abs(scores - expected).max()))
    print(
        f"sentiment: {baseline_seconds / our_seconds:.1f} times faster; "
        f"{len(sentences) / our_seconds:.0f} against {len(sentences) / baseline_seconds:.0f} "
        f"sentences a second; scores differ by at most {difference:.0e}"
    )


if __name__ == "__main__":
    main()
