"""Every agent's decision for one step, as arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coopsim.agents.policy import Decision
from coopsim.agents.prompts import shortened
from coopsim.games import Bools, Floats

STATUSES = ("initial", "ok", "truncated", "unreadable")
INITIAL, OK, TRUNCATED, UNREADABLE = range(len(STATUSES))


@dataclass
class Moves:
    """Every agent's decision for one step."""

    cooperate: Bools
    distance: Floats
    direction: Floats
    status: NDArray[np.int8]
    reasoning: NDArray[np.object_] | None = None
    message: NDArray[np.object_] | None = None
    deliberation: NDArray[np.object_] | None = None
    retried: int = 0  # replies that were unreadable, and were asked for again
    messages_cut: int = 0
    unfamiliar: int = 0  # distilled agents in situations outside what they learned

    @classmethod
    def none(cls, size: int, status: int = OK) -> "Moves":
        nowhere = np.full(size, np.nan)
        return cls(np.zeros(size, bool), nowhere, nowhere.copy(), np.full(size, status, np.int8))

    def put(self, index: int, decision: Decision, status: int = OK) -> None:
        if self.reasoning is None:
            self.reasoning = np.full(len(self.status), None)
        self.cooperate[index] = decision.strategy == "C"
        self.distance[index], self.direction[index] = decision.distance, decision.direction
        self.status[index], self.reasoning[index] = status, decision.reasoning

    def say(self, index: int, message: str, limit: int) -> None:
        if self.message is None:
            self.message = np.full(len(self.status), None)
        self.message[index], was_cut = shortened(message, limit)
        self.messages_cut += was_cut
