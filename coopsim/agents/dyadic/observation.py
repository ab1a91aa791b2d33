"""What a player of a one-shot game decides from."""

from dataclasses import dataclass

from coopsim.agents.policy import Observation
from coopsim.games import Label


@dataclass(frozen=True)
class DyadicObservation(Observation):
    R: float
    S: float
    T: float
    P: float
    cooperate_label: Label
