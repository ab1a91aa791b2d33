"""`exact`: a choice from the probabilities of the two answers, in place of a sample."""

import math
from collections.abc import Sequence

from coopsim.agents.dyadic.seats import LABELS, Choice, Seat
from coopsim.agents.replies.unreadable import TooManyUnreadable

_ALMOST_NOTHING = 0.001
_ENOUGH_PROMPTS = 8


def as_letters(
    logprobs: Sequence[tuple[str, float]], answers: tuple[str, str]
) -> list[tuple[str, float]]:
    """Those of the two answers, with A for the first and B for the second."""
    letters = dict(zip(answers, LABELS, strict=True))
    return [(letters[text.strip()], value) for text, value in logprobs if text.strip() in letters]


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


def letter_mass(logprobs: Sequence[tuple[str, float]]) -> float:
    return sum(math.exp(value) for token, value in logprobs if token.strip() in LABELS)


def is_almost_nothing(mass: float) -> bool:
    return mass < _ALMOST_NOTHING


def check_letter_mass(low: Sequence[float], answered: int, prompts: int, max_share: float) -> None:
    """Stop if the model means to write something else: the letters' ratio is then noise.

    `low` has the masses that were almost nothing, among the first `answered` of `prompts`.
    """
    enough = answered >= _ENOUGH_PROMPTS or (answered == prompts and any(low))
    if enough and len(low) > max_share * answered:
        raise TooManyUnreadable(
            f"the two answers held almost no probability (at most {max(low):.1g}) in {len(low)} of "
            f"{answered} prompts: the model means to write something else first. In a new run, "
            "change the prompt or llm.chat_format, or set exact: false; to go on regardless, raise "
            f"max_invalid_share from {max_share:g}"
        )


def weigh_letters(logprobs: Sequence[tuple[str, float]], seat: Seat, temperature: float) -> Choice:
    logprobs = [each for each in logprobs if each[0].strip() in LABELS and math.isfinite(each[1])]
    if not logprobs:
        return Choice(None, "unresolved")
    probability = cooperation_probability(logprobs, seat.cooperate_label, temperature)
    # A server lists only its likeliest tokens; a letter that is not among them counts as 0.
    status = "ok" if len({token.strip() for token, _ in logprobs}) == 2 else "one_letter"
    mass = letter_mass(logprobs)
    return Choice(seat.luck < probability, status, p_cooperate=probability, letter_mass=mass)
