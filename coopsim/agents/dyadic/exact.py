"""`exact`: a choice from the probabilities of the two letters, in place of a sample."""

import math
from collections.abc import Sequence

from coopsim.agents.dyadic.seats import LABELS, Choice, Seat


def cooperation_probability(
    logprobs: Sequence[tuple[str, float]], cooperate_label: str, temperature: float
) -> float:
    """The frequency that sampling at this temperature, held to the two letters, tends to."""
    top = max(logprob for _, logprob in logprobs)
    weights = [
        (token.strip(), math.exp((logprob - top) / temperature) if temperature else logprob == top)
        for token, logprob in logprobs
    ]
    cooperating = sum(weight for letter, weight in weights if letter == cooperate_label)
    return cooperating / sum(weight for _, weight in weights)


def weigh_letters(logprobs: Sequence[tuple[str, float]], seat: Seat, temperature: float) -> Choice:
    logprobs = [each for each in logprobs if each[0].strip() in LABELS and math.isfinite(each[1])]
    if not logprobs:
        return Choice(None, "unresolved")
    probability = cooperation_probability(logprobs, seat.cooperate_label, temperature)
    # A server lists only its likeliest tokens; a letter that is not among them counts as 0.
    status = "ok" if len({token.strip() for token, _ in logprobs}) == 2 else "one_letter"
    mass = sum(math.exp(logprob) for _, logprob in logprobs)
    return Choice(seat.luck < probability, status, p_cooperate=probability, letter_mass=mass)
