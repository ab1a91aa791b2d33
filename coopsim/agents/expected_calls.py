"""The calls that a run is expected to make, for pricing it."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from coopsim.agents.roster import Roster
from coopsim.games import Ints
from coopsim.llm.backend import Message

Range = tuple[float, float]


class ExpectedCalls(NamedTuple):
    role: str
    number: Range
    input_tokens: Range  # of each call
    output_tokens: Range
    example: tuple[Message, ...]
    most_attempts: int = 1  # if every reply were rejected


# The calls for some members of the roster, who share a personality.
CallEstimator = Callable[[Any, Roster, Ints], Iterable[ExpectedCalls]]
